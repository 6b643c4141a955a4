"""Have release 2.1 write the fixtures of test_promises_2_1.py, on its own toy Hermes. Linux, in a git clone.

    cd tests && python -m release_2_1.record

Run it only after a change to the inputs: the configs own-ties.json and every-description.json, those of earlier
releases, or OldCase.
"""

from recording import checked_out
from release_2_0.record import Recorder20

MORE_PUBLIC = "restart usage keep_used_skills say Obstacle Advice Tally Usage"
FOR_REAL_HERMES = {  # in 0.22.2, browser_exec and skills_preamble each have a tie that crosses paragraphs
    "tool_descriptions": ("browser_exec", "memory"),
    "parameter_descriptions": ("read_file",),
    "prompt_strings": ("OPENAI_MODEL_EXECUTION_GUIDANCE",),
    "compact_rewrites": ("skills_preamble",),
}


class Recorder21(Recorder20):
    public = (*Recorder20.public, *MORE_PUBLIC.split())

    def steps(self):
        return [*super().steps(), self.record_own_ties, self.record_window]

    def record_configs(self, case):
        super().record_configs(case)
        self.save_extract("configs/shipped-copy-for-real-hermes.json", FOR_REAL_HERMES)

    def record_plugin(self, case):
        """The toy has no config.yaml, so turning the plugin on creates one."""
        super().record_plugin(case)
        self.save_state(case, self.lean.STATE_FILE, "state-with-plugin.json")

    def record_own_ties(self, case):
        names = case.use_own_ties()
        case.cli("--yes")
        tools = case.request().tools
        self.save("own-ties-sent.json", {name: tools[name]["description"] for name in names})

    def record_window(self, case):
        self.lean.remember_options(self.lean.Options(case.home, profile="job", language="zh-TW"))
        self.save_state(case, self.lean.WINDOW_FILE, "window-in-chinese.json")


def main():
    with checked_out("ff27417") as promises:
        Recorder21(promises, promises.RELEASE_2_1).record_all()


if __name__ == "__main__":
    main()
