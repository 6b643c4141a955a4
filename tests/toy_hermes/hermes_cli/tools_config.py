def _get_platform_tools(config, platform):
    return {"all"}
