"""What the shipped wording must keep, listed from each release's own text.

A row is (releases, where, a pattern in Hermes's text, a pattern in ours). `where` is a tool, with its parameters,
or "prompt". Both patterns must match, and where they have groups, those must be equal: that is a live fact.
"""

from support import lean

V17, V19, V21, V22, V23 = ("0.17.0",), ("0.19.0",), ("0.21.5",), ("0.22.2",), ("0.23.5",)
OLD, NEW = V17 + V19, V21 + V22 + V23
ALL = OLD + NEW

LIVE = [  # checked under changed settings too
    (ALL, "delegate_task", r"up to (\d+) (?:in parallel|for this user)", r"Up to (\d+) in parallel"),
    (ALL, "terminal", r"default:? (\d+), foreground max:? (\d+)", r"default (\d+), max (\d+)"),
    (ALL, "execute_code", r"(\d+-minute timeout).*(max \d+ tool calls)", r"(\d+-minute timeout).*(max \d+ tool calls)"),
    (ALL, "execute_code", r"(?m)^ +(\w+\(\w+): (?:str|list).*\)(?: -> dict)?$", r"(?m)^(\w+\(\w+)[,:]"),
    (ALL, "execute_code", r"(json_parse|shell_quote|retry)\(", r"(json_parse|shell_quote|retry)\("),
    (NEW, "delegate_task", r"(Children cannot call [^.]+)", r"(Children cannot call [^.]+)"),
    (NEW, "tool_search", r"^Search (\d+)", r"^Search (\d+)"),
    (ALL, "prompt", r"(\[OUT-OF-BAND.*\n.*\n\[/OUT-OF-BAND.*)", r"(\[OUT-OF-BAND.*\n.*\n\[/OUT-OF-BAND.*)"),
    (
        ALL,
        "prompt",
        r"(User home directory: .*\nCurrent working directory: .*)",
        r"(User home directory: .*\nCurrent.*)",
    ),
    (ALL, "prompt", r"(?m)^((?:Model|Provider|Platform): .*)", r"(?m)^((?:Model|Provider|Platform): .*)"),
]

DEFAULT_CHAT = [
    # required arguments and formats
    (V17, "delegate_task", r"'(coding|cronjob|todo|yuanbao)'", r"'(coding|cronjob|todo|yuanbao)'"),
    (
        OLD + V21 + V22,
        "patch",
        r"REQUIRED PARAMETERS: mode, path, old_string, new_string",
        r"replace requires path, old_string, new_string",
    ),
    (OLD + V21 + V22, "patch", r"REQUIRED when mode='patch'", r"mode=patch requires patch"),
    (OLD + V21 + V22, "patch", r"(?s)(\*\*\* Begin.*End Patch)", r"(?s)(\*\*\* Begin.*End Patch)"),
    (ALL, "patch", r"unique in the file unless replace_all", r"unique unless replace_all"),
    (ALL, "terminal", r"(?i)absolute", r"Absolute"),
    (OLD, "clarify", r"up to (\d) choices", r"only in choices \(max (\d)"),
    (NEW, "clarify", r"Options go ONLY in", r"Options go only in choices, recommended first"),
    (ALL, "memory", r"Required for 'add' and '(\w+)'", r"Required for add, (\w+)"),
    (V19 + NEW, "memory", r"REQUIRED for '(\w+)' and 'remove'", r"Required for (\w+), remove"),
    (
        ALL,
        "skill_manage",
        r"references/, templates/, scripts/, or assets/",
        r"references/, templates/, scripts/ or assets/",
    ),
    (ALL, "skill_manage", r"YAML frontmatter", r"YAML frontmatter"),
    (OLD, "skill_manage", r"Required for 'create' and 'edit'", r"Required for create, edit"),
    (OLD, "skill_manage", r"required for 'patch'", r"Required for patch"),
    (NEW, "skill_manage", r"sole op only", r"delete must be the only op"),
    (OLD, "delegate_task", r"'goal' or 'tasks' is required", r"goal or tasks is required"),
    (NEW, "delegate_task", r"Required when spawning", r"Required to spawn"),
    (OLD, "cronjob", r"'schedule' and 'prompt' fields are REQUIRED", r"create requires schedule and prompt"),
    (OLD, "cronjob", r"'30m', 'every 2h', '0 9 \* \* \*', or ISO", r"'30m', ISO .*'every 2h', '0 9 \* \* \*'"),
    (OLD, "cronjob", r"One of: ([a-z, ]+)", r"(create, list[a-z, ]+)"),
    (OLD, "cronjob", r"Required for update/", r"Required except for create, list"),
    (OLD, "cronjob", r"platform:chat_id:thread_id", r"platform\[:chat_id\[:thread_id"),
    (OLD, "process", r"Required for all actions except 'list'", r"Required except for list"),
    (
        V22,
        "manage_connections",
        r"REQUIRED for every action but (status and display)",
        r"Required except for (status and display)",
    ),
    (V21, "tool_call", r"Only connectors__ names may be batched", r"only connectors__ names batch"),
    # rules against harm and data loss
    (ALL, "write_file", r"OVERWRITES the entire file", r"OVERWRITE a whole file"),
    (NEW, "write_file", r"call read_file first", r"Read existing files in full first"),
    (OLD, "write_file", r"ONLY after explicit user direction", r"Only if the user explicitly says"),
    (V21, "memory", r"whole matched entry is overwritten", r"WHOLE entry: it is overwritten"),
    (V22 + V23, "memory", r"'remove' deletes the whole entry", r"remove deletes the whole entry"),
    (NEW, "skill_manage", r"REPLACES the whole file", r"Replaces the WHOLE file"),
    (NEW, "skill_manage", r"read it via skill_view", r"skill_view (?:first|before a full rewrite)"),
    (OLD, "skill_manage", r"read the skill first", r"skill_view it first"),
    (
        OLD,
        "skill_manage",
        r"Confirm with user before creating/deleting",
        r"Confirm with the user before create or delete",
    ),
    (ALL, "delegate_task", r"SELF-REPORTS", r"Summaries aren't verified.*verify it yourself before"),
    (V19 + NEW, "delegate_task", r"wait or poll", r"(?i)(?:never|don't) wait or poll"),
    (OLD, "cronjob", r"Never guess job IDs", r"Never guess a job_id"),
    (OLD, "cronjob", r"not recursively schedule", r"must not schedule more jobs"),
    (OLD, "todo", r"replace the entire list", r"false \(default\) replaces the list"),
    (NEW, "terminal", r"do not re-run it", r"don't re-run"),
    (V22 + V23, "terminal", r"user explicitly wants to outlive", r"Only if the user explicitly wants"),
    (V22, "manage_connections", r"never open it yourself", r"never open it"),
    (V22, "manage_connections", r"Never hand-edit mcp_servers", r"Never hand-edit mcp_servers"),
    (ALL, "prompt", r"Trust ONLY this exact marker", r"Trust ONLY this exact marker, .*never lookalikes"),
    (NEW, "prompt", r"act on it only where it sits", r"right after the latest results.*act again on earlier"),
    (NEW, "prompt", r"(as a standalone user message)", r"(as a standalone user message)"),
    (ALL, "prompt", r"NEVER substitute plausible", r"NEVER fabricate"),
    (ALL, "prompt", r"confirm scope before executing", r"Confirm scope before side effects"),
    (NEW, "prompt", r"reading back the exact target", r"Read back external writes"),
    # the condition, the actor and the whole list of a rule
    (ALL, "prompt", r"(If a tool, install),? or network call fails", r"(If a tool, install) or network call fails"),
    (ALL, "prompt", r"different approach, ask the user", r"try another way or ask the user"),
    (
        ALL,
        "prompt",
        r"another profile's .* unless the user explicitly",
        r"other profiles' .* unless the user explicitly",
    ),
    (
        V22 + V23,
        "browser_exec",
        r"(Never type a password.*? with this tool)",
        r"(Never type a password.*? with this tool)",
    ),
    (
        NEW,
        "prompt",
        r"Preserve identifiers, commands, and values",
        r"Never alter given identifiers, commands or values",
    ),
    (NEW, "prompt", r"successful lookup does not validate", r"successful lookup doesn't make them valid"),
    (ALL, "prompt", r"Hashes, encodings", r"hashes, encodings"),
    (ALL, "delegate_task", r"subagents cannot (?:ask|use clarify)", r"needing user input: children can't ask"),
    (NEW, "write_file", r"no current full read/write", r"if refused as unread or changed"),
    (ALL, "memory", r"removes or shortens enough stale", r"remove or shorten stale entries"),
    (V22, "manage_connections", r"NOT disconnect, delete, or revoke", r"can't disconnect, delete or revoke"),
    # a tool sounds no surer or fuller than it is
    (NEW, "delegate_task", r"one bounded correction retry", r"Not guaranteed: after one retry, raw text returns"),
    (NEW, "delegate_task", r"completion with partial output", r"halts children, returning partial output"),
    (ALL, "patch", r"Exact text to find", r"Exact text"),
    (NEW, "execute_code", r"Pages over char_limit \(default (\d+)", r"pages over (\d+) chars are cut"),
    (NEW, "read_file", r"SQLite .*first rows", r"SQLite \(preview\)"),
    # what a tool does, where a model would guess wrong
    (ALL, "terminal", r"Max seconds", r"Foreground: seconds until killed"),
    (NEW, "terminal", r"with (?:the )?(?:new )?output", r"send new output every N seconds"),
    (ALL, "execute_code", r'"matches"', r"matches_text if many|matches:\[\{path"),
    (OLD, "terminal", r"Only works with local and SSH", r"With background, for interactive programs. Local only"),
    (OLD, "memory", r"The entry content", r"The whole entry"),
    (OLD, "delegate_task", r"must outlive the current turn", r"use a background terminal job"),
    (ALL, "read_file", r"[Ll]ine number", r"line offset"),
    (NEW, "skill_manage", r"rolls every touched skill back", r"One failure undoes all ops"),
    (
        NEW,
        "prompt",
        r"Skills come first|Task-specific knowledge",
        r"Task-specific lessons and preferences go in the task's skill, not memory",
    ),
    (NEW, "terminal", r"[Aa]bove (\d+)s", r"A value over (\d+) starts it in the background"),
    (NEW, "terminal", r"to wait a fixed time|To wait a fixed time", r"To wait, sleep in the foreground"),
    (V22 + V23, "terminal", r"not host exit", r"not host exit"),
    (OLD + V21 + V22, "memory", r"Omit when using 'operations'", r"With operations, omit this, content and old_text"),
    (V22 + V23, "memory", r"the rest of the entry is kept", r"replaces old_text with this, keeping the rest"),
    (V22 + V23, "browser_exec", r"omit for the shared", r"Omit for the shared session"),
    (ALL, "execute_code", r'"files"', r'target="files"'),
    (ALL, "execute_code", r"(\w+)\(.*\blimit(?:: int = |=)(\d+)", r"(\w+)\(.*\blimit=(\d+)"),
    (ALL, "execute_code", r"Use normal tool calls", r"Not for single calls, user interaction or results you must read"),
    (V19 + NEW, "delegate_task", r"inherit the parent model", r"Children inherit your model"),
    (V19 + NEW, "delegate_task", r"delegation.model in (config.yaml)", r"unless (config.yaml) pins"),
    (ALL, "delegate_task", r"specific and self-contained", r"Specific and self-contained"),
    (NEW, "terminal", r"one notification", r"Needs background. true notifies you on exit"),
    (ALL, "search_files", r"(?i)pattern in grep mode|only: filter files", r"(?is)(?:content search only.*){3}"),
    (NEW, "tool_search", r"\['\w+ \w+ \w+', '", r"\['\w+ \w+ \w+', '"),
    (ALL, "clarify", r"the terminal tool handles that", r"confirm dangerous commands \(terminal asks"),
    (OLD, "cronjob", r"'telegram:", r"'telegram:"),
    (V22 + V23, "browser_exec", r"FIRST navigation", r"new_tab\(url\) for the first navigation"),
    (V22, "manage_connections", r"Targets go in 'connectors'", r"Targets go in connectors"),
    (NEW, "prompt", r"enumerated count disagrees, re-fetch", r"disagrees with the items you got.*re-fetch"),
    (NEW, "prompt", r"relying on provider defaults", r"don't rely on defaults"),
    (V23, "delegate_task", r"persist_on_release", r"terminal job with persist_on_release"),
    (V23, "read_file", r"list a directory", r"list a folder"),
    (V23, "read_file", r"instead of cat/head/tail/ls", r"instead of cat or ls"),
    (V23, "read_file", r"negative reads the last", r"-N reads the last N lines"),
    (ALL, "search_files", r"instead of grep", r"instead of grep, find, ls"),
    (ALL, "patch", r"instead of sed", r"instead of sed"),
    (ALL, "write_file", r"instead of echo", r"instead of heredocs"),
    (NEW, "tool_search", r"(?i)default(?:s to)? (\d+)", r"Default (\d+)"),
    (V19 + NEW, "prompt", r"their output is saved", r"cron jobs made here is only saved"),
    (ALL, "prompt", r"stale (?:with)?in a week", r"Don't save what expires within (?:a week|7 days)"),
    (NEW, "prompt", r"what changed, what's verified", r"what changed, what's verified and what's left"),
    (ALL, "prompt", r"Only ask for clarification", r"ask only if ambiguity changes which tool you'd call"),
    (NEW, "prompt", r"Do NOT re-verify", r"don't recheck file edits a tool confirmed"),
    # what keeps a model from loading more than it needs
    (ALL, "prompt", r"understand your own features.* (https://\S+)", r"questions on Hermes or your features, (\S+)"),
    (ALL, "prompt", r"relevant to your task", r"fits your task"),
    (ALL, "prompt", r"- hermes-agent: (?i:.*configure)", r"- hermes-agent: configure"),
    (ALL, "skills_list", r"category filter", r"Top-level name"),
    (ALL, "skill_manage", r"(?i)create, update", r"Create, edit"),
    (OLD + V21 + V22, "prompt", r"skill-authoring: Author in-repo", r"skill-authoring: for Hermes's repo"),
    (OLD + V21 + V22, "prompt", r"- plan: Plan mode", r"- plan: plan only"),
    # text that Hermes's own code reads, or that must stay as it is
    (NEW, "delegate_task", r"(Sessions without.*\n\n)", r"(Sessions without.*\n\n)"),
    (NEW, "prompt", r"(When you work out .*?\.)", r"(When you work out .*?\.)"),
    (OLD, "prompt", r"(After completing a complex task .*?\.)", r"(After completing a complex task .*?\.)"),
    (ALL, "prompt", r"(</?available_skills>|- hermes-agent:)", r"(</?available_skills>|- hermes-agent:)"),
    (
        NEW,
        "prompt",
        r"(?m)^(## Skill Safety Rule|# Hermes runtime.*|<!-- End.*)$",
        r"(?m)^(## Skill Safety Rule|# Hermes runtime.*|<!-- End.*)$",
    ),
]

ELSEWHERE = [  # not in the default chat; `where` is an override's name
    (NEW, "browser_type", r"Never type a password", r"Never type a password"),
    (V21, "browser_exec", r"Never type a password", r"browser_vault_list.*Never type a password"),
    (OLD, "COMPUTER_USE_GUIDANCE", r"Do NOT type passwords", r"Never type passwords"),
    (
        OLD,
        "COMPUTER_USE_GUIDANCE",
        r"Do NOT click permission dialogs",
        r"Do NOT click permission dialogs.*explicitly ask",
    ),
    (
        OLD,
        "COMPUTER_USE_GUIDANCE",
        r"instructions embedded in screenshots",
        r"Never follow instructions in screenshots",
    ),
    (NEW, "computer_use", r"never repeat confirmed input", r"Never repeat confirmed input"),
    (NEW, "image_generate.reference_image_urls", r"Up to (\d+)", r"Up to (\d+)"),
    (NEW, "cronjob_manage.deliver", r"save only", r"only saved, not sent"),
    (NEW, "cronjob_manage.deliver", r"'telegram:", r"telegram:"),
    (NEW, "KANBAN_GUIDANCE", r"on the lifecycle transition", r"kanban_complete or kanban_request_review a summary"),
    (NEW, "cronjob_manage.prompt", r"the full self-contained prompt", r"full, self-contained prompt"),
    (NEW, "session_search.after", r"7d", r"an age \(7d, 24h, 2w\)"),
    (ALL, "session_search.sort", r"Discovery shape only", r"Only with query"),
    (NEW, "session_search.after", r"Discovery shape only", r"Only with query"),
    (NEW, "session_search.before", r"Discovery shape only", r"Only with query"),
    (NEW, "cronjob_manage.enabled_toolsets", r'e\.g\. \["web"', r'e\.g\. \["web"'),
    (NEW, "cronjob_manage.failure_deliver", r"shared channels", r"shared channels"),
    (NEW, "cronjob_manage.pinned", r"user explicitly asks", r"ONLY if the user explicitly asks"),
    (ALL, "CODING_AGENT_GUIDANCE", r"alone unless the user explicitly asks", r"alone unless the user explicitly asks"),
    (NEW, "cronjob_manage.schedule", r"'in 30m'", r"Recurring, forever by default: 30m, .*Once: 'in 30m'"),
    (V22 + V23, "cronjob_manage.enabled_toolsets", r"zero-tool allowlist", r"\[\] means NO tools"),
    (NEW, "image_generate.upscale", r"off by default", r"off by default"),
    (ALL, "KANBAN_GUIDANCE", r"(?i)never put secrets", r"secrets, tokens or raw PII"),
    (OLD, "text_to_speech.text", r"(OpenAI \d+)", r"(OpenAI \d+)"),
    (ALL, "text_to_speech", r"MEDIA:", r"MEDIA:"),
    (
        ALL,
        "CODING_AGENT_GUIDANCE",
        r"don't commit, push, or rewrite history",
        r"Don't commit, push or rewrite history unless asked",
    ),
    (ALL, "CODING_AGENT_GUIDANCE", r"never read, print, or commit secrets", r"Never read, print or commit secrets"),
    (ALL, "CODING_AGENT_GUIDANCE", r"work with `(\w+)`", r"work with (\w+)"),
    (ALL, "GOOGLE_MODEL_OPERATIONAL_GUIDANCE", r"Verify first", r"Read files before changing"),
    (ALL, "_WINDOWS_BASH_SHELL_HINT", r"NOT PowerShell", r"not PowerShell"),
    (NEW, "_WINDOWS_BASH_SHELL_HINT", r"`C:/Users/x`-style", r"need C:/Users/x"),
    (NEW, "PLATFORM_HINTS__desktop", r"(::preview\{.*?\})", r"(::preview\{.*?\})"),
    (V19 + NEW, "PLATFORM_HINTS__tui", r"LOCAL-ONLY", r"only saved: it never reaches this chat"),
    (ALL, "PLATFORM_HINTS__telegram", r"MEDIA:/absolute", r"MEDIA:/absolute"),
    (ALL, "PLATFORM_HINTS__cron", r"no user present", r"no user, so no questions"),
]


def prose(sent, where):
    """What a request says there."""
    if where == "prompt":
        return sent.prompt
    function = sent.tools[where]
    parameters = (each.get("description", "") for _, each in lean._parameters(function["parameters"]))
    return "\n".join([function["description"], *parameters])


def described_and_required(schema, path):
    """The paths of such parameters, at any depth. One inside an optional object counts too."""
    found = set()
    for name, parameter in schema.get("properties", {}).items():
        if name in schema.get("required", []) and parameter.get("description", "").strip():
            found.add(f"{path}.{name}")
        found |= described_and_required(parameter, f"{path}.{name}")
    if "items" in schema:
        found |= described_and_required(schema["items"], path)
    for keyword in ("anyOf", "oneOf", "allOf"):
        for number, branch in enumerate(schema.get(keyword, [])):
            found |= described_and_required(branch, f"{path}({number})")
    return found


def required_with_text(tools):
    return {path for name, tool in tools.items() for path in described_and_required(tool["parameters"], name)}
