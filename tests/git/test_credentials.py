import pytest

from memtool import credentials

BODY = "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"
KEY = "-----BEGIN OPENSSH " + f"PRIVATE KEY-----\n{BODY}\n{BODY}\nAb==\n-----END OPENSSH PRIVATE KEY-----"


@pytest.mark.parametrize(
    "secret",
    [
        *(prefix + BODY for prefix in ("ghp_", "glpat-", "sk-", "sk-ant-api03-", "sk_live_", "hf_", "npm_")),
        "xoxb-" + "1234567890-" + BODY,
        "AKIA" + "Q7R2M4K9T3V6W8XZ",
        "AIza" + BODY[:35],
        f"eyJ{BODY}.eyJ{BODY}.{BODY}",
        KEY,
        KEY.replace("\n", "\r\n"),
        KEY.replace("\n", "\\n"),
    ],
)
def test_common_shapes_are_found_on_their_line_and_redacted_whole(secret):
    text = f"first\nthe key is `{secret}`, keep it"
    assert [found.line for found in credentials.find(text)] == [2]
    assert credentials.redact(text) == "first\nthe key is `[redacted]`, keep it"


def test_only_the_password_of_a_url_is_redacted():
    assert credentials.redact("postgres://app:s3cr@t@db/x") == "postgres://app:[redacted]@db/x"


@pytest.mark.parametrize(
    "text",
    [
        "fixed in 3f786850e387550fdab836ed7e6dc881de23001b",
        "ssh://git@example.com:22/notes.git and https://example.com:8080/a@b",
        "https://user:password@example.com https://me:${TOKEN}@example.com https://me:<token>@example.com",
        "ghp_" + "x" * 36,
        "a task-" + BODY,
        "A key file starts with -----BEGIN RSA " + "PRIVATE KEY----- and then goes on.",
    ],
)
def test_hashes_placeholders_and_prose_pass(text):
    assert credentials.find(text) == []


def test_a_credential_does_not_show_in_its_repr(token):
    assert token not in repr(credentials.find(token))


@pytest.mark.parametrize(
    "text",
    [
        "export DB_PASSWORD=@ && make",
        "export DB_PASSWORD='@ and more' && make",
        'PGPASSWORD="@" psql -h db',
        "MYSQL_PWD=@ mysql",
        "SMTP_PASS=@",
        "API_TOKEN=@ make docs",
        "STRIPE_SECRET_KEY=@",
        "$env:DB_PASSWORD = '@'",
        "db:\n  password: @\n  port: 5432",
        '{"user": "app", "clientSecret": "@"}',
        '{\\"password\\": \\"@\\"}',
        "connect(user='app', password='@')",
        "Server=db;Password=@;Database=shop",
        "https://example.com/login?user=a&password=@&next=b",
        "<password>@</password>",
        "mysql -u root -p@ shop",
        "mysqldump -h db \\\n  -p'@' shop",
        "mysql --password=@",
        "tool login --api-key @",
        "curl -s -u admin:@ https://example.com",
        "curl --user 'admin:@' https://example.com",
        "curl -H 'Authorization: Basic @' https://example.com",
        "sshpass -p @ ssh host",
        "docker login -u me -p @ registry",
        "redis-cli -h cache -a @ ping",
        "sqlcmd -U sa -P @",
        "echo @ | sudo -S reboot",
        "openssl rsa -passin pass:@",
        "CREATE USER app IDENTIFIED BY '@';",
        "ALTER ROLE app WITH PASSWORD '@';",
        "machine example.com login me password @",
    ],
)
@pytest.mark.parametrize("secret", ["swordfish", "Tr0ub4dor#3"])
def test_what_a_command_or_setting_calls_a_secret_is_redacted(text, secret):
    hidden = text.replace("@ and more", "@").replace("@", "[redacted]")
    assert credentials.redact(text.replace("@", secret)) == hidden
    assert credentials.redact(hidden) == hidden


@pytest.mark.parametrize(
    "text",
    [
        "No, use password @ not the old one",
        "The password for the staging database is @.",
        "I changed the password to `@`",
        "密码是@，不是旧的",
    ],
)
def test_a_password_in_a_sentence_is_redacted(text):
    assert credentials.redact(text.replace("@", "swordfish42")) == text.replace("@", "[redacted]")


@pytest.mark.parametrize(
    "text",
    [
        "postgres://postgres:postgres@localhost:5432/shop amqp://guest:guest@rabbit/ mysql://root:root@127.0.0.1",
        "POSTGRES_PASSWORD=postgres DB_PASSWORD=$DB_PASSWORD TOKEN=${TOKEN} PWD=/home/me",
        "mysql -u root -p shop; mkdir -p build; ssh -p 2222 host; docker run -u 1000:1000 -p 80:80 app",
        "password = os.environ['DB_PASSWORD']\npassword: str\nlogin(password=password)",
        "max_tokens=4096 SORT_KEY=name key: value",
        "The password is wrong, and the token expires. Use a password manager. Tests pass: 12 of 12",
        "docker login --password-stdin, or the --token flag",
    ],
)
def test_stock_logins_references_and_talk_of_passwords_stay(text):
    assert credentials.find(text) == []
    assert credentials.redact(text) == text


@pytest.mark.parametrize("login", ["postgres:postgres@db.example.com", "postgres:Tr0ub4dor@localhost"])
def test_a_real_host_or_a_real_password_makes_a_url_secret(login):
    assert [found.kind for found in credentials.find(f"postgres://{login}/shop")] == ["password in a URL"]
