from gen.conftest import workshop  # noqa: F401
