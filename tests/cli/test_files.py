"""Files as people save them."""

import pytest

from wakeline.adapters.webhook import WebhookAdapter
from wakeline.cli.binding_options import ConfigOptions
from wakeline.cli.files import read_text
from wakeline.errors import BadRequest


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "file").write_bytes(content)
        return tmp_path / "file"

    return save


@pytest.mark.parametrize("text", ["Grüße\n東京\n", "\ufeffGrüße\r\n東京\r\n", "Grüße\r東京\r"])
def test_line_ends_and_a_mark_make_no_difference(saved, text):
    assert read_text(saved(text.encode())) == "Grüße\n東京\n"


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_secret_in_another_encoding_is_refused_and_not_garbled(saved, encoding):
    with pytest.raises(BadRequest, match="save it as UTF-8"):
        ConfigOptions(from_files=[f"secret={saved('clé'.encode(encoding))}"]).values()


def test_a_config_file_takes_names_and_choices_as_the_options_do(saved):
    file = saved('{"Secret": "s", "reply-url": "http://127.0.0.1/r", "AUTH": " Ｂｅａｒｅｒ"}'.encode())
    config = WebhookAdapter.config_model.model_validate(ConfigOptions(config_file=file).values())
    assert (config.secret.get_secret_value(), config.reply_url, config.auth) == ("s", "http://127.0.0.1/r", "bearer")


@pytest.mark.parametrize(("content", "cause"), [(b" \n", "is empty"), (b'{\n"a": 1,}', "line 2"), (b"[]", "object")])
def test_a_bad_config_file_names_its_cause(saved, content, cause):
    with pytest.raises(BadRequest, match=cause):
        ConfigOptions(config_file=saved(content)).values()
