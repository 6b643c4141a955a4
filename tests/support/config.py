"""Config files, merged, in the shape of one file."""

from support import lean


def merged_config(paths):
    def as_written(value):
        if isinstance(value, lean.Entry):
            return lean._as_config(value.wording)
        return {key: as_written(item) for key, item in value.items()} if isinstance(value, dict) else value

    return as_written(lean._merged(lean._read_layers(paths)))
