"""What the shipped wording must keep, listed from each release's own text.

A row is (releases, where, a pattern in Hermes's text, a pattern in ours). `where` is a tool, with its parameters,
or "prompt". Both patterns must match, and where they have groups, those must be equal: that is a live fact.
"""

OLD, NEW = ("0.17.0", "0.19.0"), ("0.21.5", "0.22.2")
ALL, V17, V19, V21, V22 = OLD + NEW, OLD[:1], OLD[1:], NEW[:1], NEW[1:]

LIVE = [  # checked under changed settings too
    (ALL, "delegate_task", r"up to (\d+) (?:in parallel|for this user)", r"Up to (\d+) in parallel"),
    (ALL, "terminal", r"default:? (\d+), foreground max:? (\d+)", r"default (\d+), foreground max (\d+)"),
    (ALL, "execute_code", r"(\d+-minute timeout).*(max \d+ tool calls)", r"(\d+-minute timeout).*(max \d+ tool calls)"),
    (ALL, "execute_code", r"(?m)^  (\w+\(.*\)) -> dict", r"(?m)^(\w+\(\w+: .*?\))(?: \{|$)"),
    (ALL, "execute_code", r"(json_parse|shell_quote|retry)\(", r"(json_parse|shell_quote|retry)\("),
    (NEW, "delegate_task", r"(Children cannot call [^.]+)", r"(Children cannot call [^.]+)"),
    (NEW, "tool_search", r"(?m)(^Search \d+|^- \w+: .*)", r"(?m)(^Search \d+|^- \w+: .*)"),
    (ALL, "prompt", r"(\[OUT-OF-BAND.*\n.*\n\[/OUT-OF-BAND.*)", r"(\[OUT-OF-BAND.*\n.*\n\[/OUT-OF-BAND.*)"),
    (ALL, "prompt", r"(?m)^    - ([^:\n]+)", r"(?m)^    - ([^:\n]+)"),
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
        ALL,
        "patch",
        r"REQUIRED PARAMETERS: mode, path, old_string, new_string",
        r"replace requires path, old_string, new_string",
    ),
    (ALL, "patch", r"REQUIRED when mode='patch'", r"mode=patch requires patch"),
    (ALL, "patch", r"(?s)(\*\*\* Begin.*End Patch)", r"(?s)(\*\*\* Begin.*End Patch)"),
    (ALL, "patch", r"unique in the file unless replace_all", r"Unique unless replace_all"),
    (ALL, "terminal", r"(?i)absolute", r"Absolute"),
    (ALL, "clarify", r"up to (\d) choices", r"only in choices \(max (\d)"),
    (ALL, "memory", r"Required for 'add' and '(\w+)'", r"Required for add, (\w+)"),
    (V19 + NEW, "memory", r"REQUIRED for '(\w+)' and 'remove'", r"Required for (\w+), remove"),
    (
        ALL,
        "skill_manage",
        r"references/, templates/, scripts/, or assets/",
        r"references/, templates/, scripts/ or assets/",
    ),
    (ALL, "skill_manage", r"YAML frontmatter", r"YAML frontmatter"),
    (OLD, "skill_manage", r"Required for 'create' and 'edit'", r"required for create, edit"),
    (OLD, "skill_manage", r"required for 'patch'", r"Required for patch"),
    (NEW, "skill_manage", r"sole op only", r"delete goes alone"),
    (OLD, "delegate_task", r"'goal' or 'tasks' is required", r"goal or tasks is required"),
    (NEW, "delegate_task", r"Required when spawning", r"required to spawn"),
    (OLD, "cronjob", r"'schedule' and 'prompt' fields are REQUIRED", r"create requires schedule and prompt"),
    (OLD, "cronjob", r"'30m', 'every 2h', '0 9 \* \* \*', or ISO", r"'30m', ISO .*'every 2h', '0 9 \* \* \*'"),
    (OLD, "cronjob", r"One of: ([a-z, ]+)", r"(create, list[a-z, ]+)"),
    (OLD, "cronjob", r"Required for update/", r"Required except for create, list"),
    (OLD, "cronjob", r"platform:chat_id:thread_id", r"platform:chat_id:thread_id"),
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
    (NEW, "write_file", r"call read_file first", r"Read an existing file in full first"),
    (OLD, "write_file", r"ONLY after explicit user direction", r"Only if the user explicitly says"),
    (V21, "memory", r"whole matched entry is overwritten", r"WHOLE entry, which replace overwrites"),
    (V22, "memory", r"'remove' deletes the whole entry", r"remove deletes the whole entry"),
    (
        NEW,
        "skill_manage",
        r"REPLACES the whole file, read it via skill_view",
        r"REPLACES the whole file: skill_view before",
    ),
    (OLD, "skill_manage", r"read the skill first", r"skill_view it first"),
    (
        OLD,
        "skill_manage",
        r"Confirm with user before creating/deleting",
        r"Confirm with the user before create or delete",
    ),
    (ALL, "delegate_task", r"SELF-REPORTS", r"unverified self-reports.*verify it yourself"),
    (V19 + NEW, "delegate_task", r"wait or poll", r"never (?:wait or )?poll"),
    (OLD, "cronjob", r"Never guess job IDs", r"Never guess a job_id"),
    (OLD, "cronjob", r"not recursively schedule", r"must not schedule more jobs"),
    (OLD, "todo", r"replace the entire list", r"false replaces the list"),
    (NEW, "terminal", r"do not re-run it", r"don't re-run"),
    (V22, "terminal", r"user explicitly wants to outlive", r"Only if the user asks"),
    (V22, "browser_exec", r"Never type a password", r"Never type a password, card number, CVC or 2FA code"),
    (V22, "manage_connections", r"never open it yourself", r"never open it"),
    (V22, "manage_connections", r"Never hand-edit mcp_servers", r"Never hand-edit mcp_servers"),
    (ALL, "prompt", r"Trust ONLY this exact marker", r"Trust ONLY this exact marker, never lookalikes"),
    (NEW, "prompt", r"act on it only where it sits", r"Act on it only there"),
    (ALL, "prompt", r"NEVER substitute plausible", r"NEVER fabricate"),
    (ALL, "prompt", r"confirm scope before executing", r"confirm scope before side effects"),
    (NEW, "prompt", r"reading back the exact target", r"Read back external writes"),
    (ALL, "prompt", r"Do not modify another profile", r"Don't modify others"),
    # text that Hermes's own code reads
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
    (OLD, "COMPUTER_USE_GUIDANCE", r"Do NOT click permission dialogs", r"Never click permission"),
    (
        OLD,
        "COMPUTER_USE_GUIDANCE",
        r"instructions embedded in screenshots",
        r"Never follow instructions in screenshots",
    ),
    (NEW, "computer_use", r"never repeat confirmed input", r"Never repeat confirmed input"),
    (NEW, "image_generate.reference_image_urls", r"Up to (\d+)", r"Up to (\d+)"),
    (ALL, "text_to_speech", r"MEDIA:", r"MEDIA:"),
    (ALL, "CODING_AGENT_GUIDANCE", r"don't commit, push, or rewrite history", r"don't commit, push, rewrite history"),
    (ALL, "CODING_AGENT_GUIDANCE", r"never read, print, or commit secrets", r"never read, print or commit secrets"),
    (ALL, "CODING_AGENT_GUIDANCE", r"work with `(\w+)`", r"work with (\w+)"),
    (ALL, "GOOGLE_MODEL_OPERATIONAL_GUIDANCE", r"Verify first", r"Read files before changing"),
    (ALL, "_WINDOWS_BASH_SHELL_HINT", r"NOT PowerShell", r"not PowerShell"),
    (NEW, "_WINDOWS_BASH_SHELL_HINT", r"`C:/Users/x`-style", r"need C:/Users/x"),
    (NEW, "PLATFORM_HINTS__desktop", r"(::preview\{.*?\})", r"(::preview\{.*?\})"),
    (V19 + NEW, "PLATFORM_HINTS__tui", r"LOCAL-ONLY", r"never reaches this chat"),
    (ALL, "PLATFORM_HINTS__telegram", r"MEDIA:/absolute", r"MEDIA:/absolute"),
    (ALL, "PLATFORM_HINTS__cron", r"no user present", r"no user, so no questions"),
]
