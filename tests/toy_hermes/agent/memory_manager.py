from hermes_cli import plugins


class MemoryManager:
    def __init__(self, provider):
        self.schemas = []
        plugins.load(provider, add_schema=self.schemas.append)

    def get_all_tool_schemas(self):
        return self.schemas
