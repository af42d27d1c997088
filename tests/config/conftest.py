import pytest

from fieldhand.config.errors import ConfigError
from fieldhand.config.loading import load
from fieldhand.protocols.catalog import find_driver


@pytest.fixture
def loaded(tmp_path):
    def loaded(content, name="site.yaml"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load(tmp_path / name, find_driver)

    return loaded


@pytest.fixture
def refusal(loaded, tmp_path):
    """The message, with the file's folder left out."""

    def refusal(*file):
        with pytest.raises(ConfigError) as caught:
            loaded(*file)
        return str(caught.value).replace(f"{tmp_path}/", "")

    return refusal
