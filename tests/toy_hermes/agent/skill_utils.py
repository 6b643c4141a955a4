from hermes_cli.config import home


def get_all_skills_dirs():
    return [home() / "skills"]
