"""The `interpret` job: one question about one object, answered by a script or a built-in rule."""
