import pytest

from chimera.settings import Settings


@pytest.mark.parametrize(
    "name, value, masked",
    [
        ("SORT_KEY", "created_at", False),
        ("CACHE_KEY", "user-profile-v2", False),
        ("PARTITION_KEY", "customerAccountNumber", False),
        ("S3_KEY", "data/input.csv", False),
        ("TOKEN_TYPE", "access_token", False),
        ("PASSWORD_FIELD", "user_password", False),
        ("ACCESS_TOKEN_COOKIE", "access_token", False),
        ("SECRET_MANAGER_REGION", "us-east-1", False),
        ("PASSWORD_RESET_TEMPLATE", "password_reset.html", False),
        ("PASSWORD_HASHER", "argon2id", False),
        ("ACCESS_TOKEN_COOKIE", "9f86d081884c7d65", True),
        ("SMTP_PASSWORD", "qzkxwvbnmplrtysd", True),
        ("NGROK_AUTHTOKEN", "2abc9Xy_7Qw3", True),
        ("JWTSECRET", "a8f5f167f44f", True),
        ("DB_PASSWORD", "correct-horse", True),
        ("SECRET_KEY", "correct_horse", True),
        ("SIGNING_KEY", "correct_horse", True),
        ("MAPS_KEY", "AIzaSyD4x9Qw7Lm", True),
        ("STRIPE_KEY", "sk_live_abcdef", True),
        ("SORT_KEY", "9f86d081884c7d65", True),
    ],
)
def test_secrets_are_masked_and_ordinary_words_are_not(tmp_path, name, value, masked):
    settings = Settings({name: value, "XDG_CONFIG_HOME": str(tmp_path)}, tmp_path)
    assert settings.redact(value) == (f"[secret:{name}]" if masked else value)


@pytest.mark.parametrize(
    "address",
    [
        "https://hooks.slack.com/services/T0001/B0002/",
        "https://hooks.slack.com/triggers/T0001/12345/",
        "https://discord.com/api/webhooks/12345/",
        "https://discordapp.com/api/v10/webhooks/12345/",
    ],
)
def test_the_token_of_a_webhook_is_masked(tmp_path, address):
    url = f"{address}madeUp0123456789madeUp"
    settings = Settings({"ALERTS_URL": url, "XDG_CONFIG_HOME": str(tmp_path)}, tmp_path)
    assert settings.redact(f"curl {url}") == f"curl {address}[secret:ALERTS_URL]"
