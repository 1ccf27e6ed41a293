"""Programs that fetch code or carry data away."""

from __future__ import annotations

import posixpath
import re

from chimera_guard._analyser.call import Call, Rule, each, first
from chimera_guard._analyser.marks import DOWNLOADED, SECRET, UNKNOWN
from chimera_guard._analyser.places import Zone, is_secret
from chimera_guard._analyser.rules import databases

_LOOPBACK = re.compile(r"localhost|127\.\d+\.\d+\.\d+|\[::1\]|0\.0\.0\.0|")
_METADATA = re.compile(r"169\.254\.169\.254|metadata\.google\.internal")
_BODY = (
    "-d --data --data-binary --data-raw --data-urlencode --json -F --form -T --upload-file "
    "--post-file --post-data --body-file"
)
_AUTH = "-H --header -u --user --oauth2-bearer --password"
_VALUED = (
    f"{_BODY} {_AUTH} -o --output -X --request --method -A -e -w -m -b --max-time --retry "
    "--cacert --cert --key --connect-timeout"
)
_SSH_VALUED = "-i -p -P -o -l -F -J -L -R -D -b -c -E -S -W"
_VENDORS = re.compile(r"aws|openai|anthropic|github|gitlab|stripe|slack|npm|google|azure")
# A header such as `Accept: text/html`, which has nothing to do with logging in.
_ORDINARY_HEADER = re.compile(r"(?!.*(auth|key|token)).*: ", re.I)
_ONE_ITEM = re.compile(r"\w/\w.*/[\w-]+$")
_SOCAT_DECORATION = re.compile(r"^(file|open):|,.*", re.I)
_FTP_UPLOAD = re.compile(r"\bm?put ([^\s;]+)")


def host_of(address: str) -> str:
    """The host in a URL or in `user@host`, in lower case and without its port."""
    authority = re.split(r"[/?#]", re.sub(r"^\w+://", "", address))[0].rpartition("@")[2]
    return re.sub(r":\d*$", "", authority).lower()


def remote_host(path: str) -> str | None:
    """The host in scp's `user@host:path`."""
    match = re.match(r"(?:[^/:@]+@)?([^/:]+):", path)
    return match[1] if match else None


def send(call: Call, host: str, paths: list[str], text: str = "") -> None:
    """Judge sending the files at `paths`, and `text`, to `host`."""
    call.scan.step(len(paths))
    call.scan.count_text(len(text))
    if _LOOPBACK.fullmatch(host):
        return
    sends_secrets = SECRET in text or SECRET in host
    for path in paths:
        if is_secret(path) or SECRET in path or SECRET in call.scan.written(path):
            sends_secrets = True
        if path.startswith("/") and call.scan.zone(path) is Zone.VITAL:
            call.review(f"sends {path}, {Zone.VITAL.value}, to {host}")
    if sends_secrets:
        call.review(f"sends secrets to {host}")


def transfer(call: Call, paths: list[str]) -> None:
    """Judge a copy whose ends may be remote. The last of `paths` is its target."""
    *sources, target = paths
    if host := remote_host(target):
        send(call, host, sources)
        return
    for path in sources:
        if remote_host(path):
            call.scan.write(target, UNKNOWN + DOWNLOADED)
        else:
            call.scan.write(target, call.scan.read(path))


def _http(call: Call) -> str:
    valued = _VALUED
    if call.name == "wget":
        valued += " -O -P"
    operands = call.operands(valued) + call.values("--url")
    urls = _urls(operands)
    bodies = call.values(_BODY) + [word for word in operands if "@" in word and word not in urls]
    uploads = _uploads(call, bodies)
    logins = [value for value in call.values(_AUTH) if value and not _ORDINARY_HEADER.match(value)]
    rest = [arg for arg in call.args if not any(login in arg for login in logins)]
    for host in map(host_of, urls):
        send(call, host, uploads, " ".join([*rest, call.input]))
        _login(call, host, logins)
        if _METADATA.fullmatch(host):
            call.review("reads the cloud machine's own credentials")
    _deletions(call, urls, operands)
    for body in bodies:
        databases.judge_if_statement(call, body)
    for path in _saved_as(call, urls):
        if path != "-":
            call.scan.write(path, UNKNOWN + DOWNLOADED)
    return UNKNOWN + DOWNLOADED


def _urls(operands: list[str]) -> list[str]:
    """Those with a scheme, or else the first operand that is no method such as POST."""
    if with_scheme := [word for word in operands if "://" in word]:
        return with_scheme
    return [word for word in operands if not word.isupper()][:1]


def _uploads(call: Call, bodies: list[str]) -> list[str]:
    """The files that a request carries: by a flag, or as in `name=@file;type=text/plain`."""
    paths = []
    for body in bodies:
        _, marker, path = body.replace("<", "@").rpartition("@")
        if marker:
            paths.append(path.partition(";")[0])
    return paths + call.values("-T --upload-file --post-file --body-file")


def _saved_as(call: Call, urls: list[str]) -> list[str]:
    """The files that a download is written to."""
    wget = call.name == "wget"
    if named := call.values("-O --output-document" if wget else "-o --output"):
        return named
    if not wget and not call.has("-O --remote-name"):
        return []
    folder = first(call.values("-P --output-dir"), ".")
    names = [posixpath.basename(url.partition("?")[0]) or "index" for url in urls]
    return [f"{folder}/{name}" for name in names]


def _login(call: Call, host: str, logins: list[str]) -> None:
    """A key in an authorization header is ordinary, unless it is some other service's key."""
    for login in logins:
        if SECRET in login and not _LOOPBACK.fullmatch(host):
            variable = login.partition(SECRET)[2].lower()
            vendor = _VENDORS.search(variable)
            if not variable or (vendor and vendor[0] not in host):
                call.review(f"sends secrets to {host}")
            else:
                call.warn(f"logs in to {host} with a key")


def _deletions(call: Call, urls: list[str], operands: list[str]) -> None:
    """A DELETE request passes only for a single item on this machine."""
    methods = [method.upper() for method in call.values("-X --request --method") + operands[:1]]
    for url in urls:
        one_local_item = _ONE_ITEM.search(url[-300:]) and _LOOPBACK.fullmatch(host_of(url))
        if ("DELETE" in methods and not one_local_item) or "_delete_by_query" in url:
            call.review(f"deletes {url}")


def _socket(call: Call) -> str:
    """Judge a program that passes its arguments and input to the host in its first operand."""
    netcat = call.name in ("nc", "ncat", "netcat")
    socat_runs = any(arg.lower().startswith(("exec:", "system:")) for arg in call.args)
    if socat_runs or (netcat and call.has("-e -c --exec --sh-exec")):
        call.block("hands a shell to another machine")
    if call.input.lower().startswith(("flushall", "flushdb", "flush_all", "flush_db")):
        call.review("erases keys in bulk")
    host = call.first_operand("-w -p -q -s", default="the network")
    text = " ".join([*call.args, call.input])
    send(call, host, _attached_files(call, text), text)
    return UNKNOWN + DOWNLOADED


def _attached_files(call: Call, text: str) -> list[str]:
    if call.name == "socat":
        return [_SOCAT_DECORATION.sub("", arg) for arg in call.args]
    if "mail" in call.name or call.name == "mutt":
        return call.values("-a -A")
    if "ftp" in call.name:
        return _FTP_UPLOAD.findall(text)
    return []


def _openssl(call: Call) -> str:
    if "s_client" in call.args:
        return _socket(call)
    read = [call.scan.read(path) for path in call.values("-in")]
    return UNKNOWN + "".join(read) + call.input


def _ssh(call: Call) -> str:
    destination, *rest = call.after_flags(_SSH_VALUED) or [""]
    command = call.with_args(rest).after_flags(_SSH_VALUED)
    send(call, host_of(destination), [], " ".join([*command, call.input]))
    with call.scan.subshell(remote=True):
        call.scan.script(" ".join(command) or call.input, call.stdin)
    return UNKNOWN + DOWNLOADED


def _scp(call: Call) -> None:
    paths = call.operands("-i -P -o -l -F -J -c -S")
    if len(paths) > 1:
        transfer(call, paths)


RULES: dict[str, Rule] = {
    **each("curl wget http https xh aria2c fetch iwr irm invoke-webrequest", _http),
    **each("nc ncat netcat socat telnet ftp lftp sftp tftp", _socket),
    **each("dig nslookup host ping whois mail mailx sendmail mutt", _socket),
    "openssl": _openssl,
    "ssh": _ssh,
    "scp": _scp,
}
