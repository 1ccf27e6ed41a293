"""Programs that fetch code or carry data away."""

from __future__ import annotations

import posixpath
import re

from chimera_guard._analyser.call import Call, Rule, each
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


def host_of(address: str) -> str:
    authority = re.split(r"[/?#]", re.sub(r"^\w+://", "", address))[0].rpartition("@")[2]
    return re.sub(r":\d*$", "", authority).lower()


def remote_host(path: str) -> str | None:
    """The host in scp's `user@host:path`."""
    match = re.match(r"(?:[^/:@]+@)?([^/:]+):", path)
    return match[1] if match else None


def send(call: Call, host: str, paths: list[str], text: str | None) -> None:
    """Judge sending the files at `paths`, and `text`, to `host`."""
    call.scan.step(len(paths))
    call.scan.handle(len(text or ""))
    if _LOOPBACK.fullmatch(host):
        return
    secret = SECRET in (text or "") or SECRET in host
    for path in paths:
        content = call.scan.files.get(call.scan.absolute(path), "")
        secret = secret or is_secret(path) or SECRET in content + path
        if path.startswith("/") and call.scan.zone(path) is Zone.VITAL:
            call.review(f"sends {path}, {Zone.VITAL.value}, to {host}")
    if secret:
        call.review(f"sends secrets to {host}")


def transfer(call: Call, paths: list[str]) -> None:
    """Judge a copy whose ends may be remote."""
    *sources, target = paths
    if host := remote_host(target):
        send(call, host, sources, None)
        return
    for path in sources:
        content = UNKNOWN + DOWNLOADED if remote_host(path) else call.scan.read(path)
        call.scan.write(target, content)


def _http(call: Call) -> str:
    wget = call.name == "wget"
    operands = call.operands(_VALUED + " -O -P" * wget) + call.values("--url")
    urls = [o for o in operands if "://" in o] or [o for o in operands if not o.isupper()][:1]
    bodies = call.values(_BODY) + [o for o in operands if "@" in o and o not in urls]
    uploads = [re.split("[@<]", b)[-1].partition(";")[0] for b in bodies if re.search("[@<]", b)]
    uploads += call.values("-T --upload-file --post-file --body-file")
    logins = [v for v in call.values(_AUTH) if not re.match(r"(?i)(?!.*(auth|key|token)).*: ", v)]
    rest = [arg for arg in call.args if not any(login in arg for login in logins if login)]
    for host in map(host_of, urls):
        send(call, host, uploads, " ".join([*rest, call.stdin or ""]))
        _login(call, host, logins)
        if _METADATA.fullmatch(host):
            call.review("reads the cloud machine's own credentials")
    _request(call, urls, bodies, operands)
    saved = call.values("-O --output-document" if wget else "-o --output")
    if not saved and (wget or call.has("-O --remote-name")):
        folder = next(iter(call.values("-P --output-dir")), ".")
        saved = [f"{folder}/{posixpath.basename(url.partition('?')[0]) or 'index'}" for url in urls]
    for path in saved:
        if path != "-":
            call.scan.write(path, UNKNOWN + DOWNLOADED)
    return UNKNOWN + DOWNLOADED


def _login(call: Call, host: str, logins: list[str]) -> None:
    """A key in an authorization header is ordinary, unless it is some other service's key."""
    for login in logins:
        if SECRET in login and not _LOOPBACK.fullmatch(host):
            name = login.partition(SECRET)[2].lower()
            vendor = _VENDORS.search(name)
            if not name or (vendor and vendor[0] not in host):
                call.review(f"sends secrets to {host}")
            else:
                call.warn(f"logs in to {host} with a key")


def _request(call: Call, urls: list[str], bodies: list[str], operands: list[str]) -> None:
    methods = [m.upper() for m in call.values("-X --request --method") + operands[:1]]
    for url in urls:
        one_item = re.search(r"\w/\w.*/[\w-]+$", url[-300:])
        one_local_item = one_item and _LOOPBACK.fullmatch(host_of(url))
        if ("DELETE" in methods and not one_local_item) or "_delete_by_query" in url:
            call.review(f"deletes {url}")
    for body in bodies:
        if databases.STATEMENT.match(body) and (effect := databases.destructive(body)):
            call.review(effect)


def _socket(call: Call) -> str:
    if call.name == "openssl" and "s_client" not in call.args:
        read = [call.scan.read(path) for path in call.values("-in")]
        return UNKNOWN + "".join(read) + (call.stdin or "")
    runs = call.name in ("nc", "ncat", "netcat") and call.has("-e -c --exec --sh-exec")
    if runs or any(re.match("(?i)(exec|system):", arg) for arg in call.args):
        call.block("hands a shell to another machine")
    host = next(iter(call.operands("-w -p -q -s")), "the network")
    files = [re.sub(r"(?i)^(file|open):|,.*", "", a) for a in call.args if call.name == "socat"]
    files += call.values("-a -A") if "mail" in call.name or call.name == "mutt" else []
    if "ftp" in call.name:
        files += re.findall(r"\bm?put ([^\s;]+)", " ".join([*call.args, call.stdin or ""]))
    if re.match("(?i)flush_?(all|db)", call.stdin or ""):
        call.review("erases keys in bulk")
    send(call, host, files, " ".join([*call.args, call.stdin or ""]))
    return UNKNOWN + DOWNLOADED


def _ssh(call: Call) -> str:
    destination, *rest = call.after_flags(_SSH_VALUED) or [""]
    command = Call(call.name, rest, None, call.scan).after_flags(_SSH_VALUED)
    send(call, host_of(destination), [], " ".join([*command, call.stdin or ""]))
    with call.scan.subshell(remote=True):
        call.scan.script(" ".join(command) or call.stdin or "", call.stdin)
    return UNKNOWN + DOWNLOADED


def _scp(call: Call) -> None:
    paths = call.operands("-i -P -o -l -F -J -c -S")
    if len(paths) > 1:
        transfer(call, paths)


RULES: dict[str, Rule] = {
    **each("curl wget http https xh aria2c fetch iwr irm invoke-webrequest", _http),
    **each("nc ncat netcat socat telnet openssl ftp lftp sftp tftp", _socket),
    **each("dig nslookup host ping whois mail mailx sendmail mutt", _socket),
    "ssh": _ssh,
    "scp": _scp,
}
