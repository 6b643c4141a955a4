def get_all_platforms():
    return ["cli", "cron", "telegram"]
