def _get_platform_tools(config, platform):
    return set(config.get("platform_toolsets", {}).get(platform, ["all"]))
