"""The `browser` tool on real Chromium. Only this test's own names resolve, all to loopback."""

import asyncio
import socket

import pytest

import web_stand_in
from chimera.executor import Executor
from chimera.testing import ScriptedApprover

pytestmark = pytest.mark.browser

FORM = """<title>Shop</title><h1></h1><a href="/help" target="_blank">Help</a>
<form action="/found"><label>Product <input name="q"></label>
<select name="size" aria-label="Size"><option>Small<option>Large</select>
<button>Find</button></form>
<button onclick="this.textContent = 'First'">Add</button>
<button onclick="fetch('/slow').then(() => this.textContent = 'Second')">Add</button>
<script>document.querySelector('h1').textContent = 'Made by script ' + document.cookie</script>"""
EVERY_WAY = """<img src="//HOST/img"><iframe src="//HOST/frame"></iframe><img src="/away">
<link rel="stylesheet" href="//HOST/css"><link rel="prefetch" href="//HOST/prefetch">
<script>
const worker = `fetch('http://HOST/worker').finally(() => postMessage(1))`;
const socket = new WebSocket('ws://HOST/socket');
const peer = new RTCPeerConnection({iceServers: [{urls: 'stun:127.0.0.1:UDP'}]});
peer.createDataChannel('a'); peer.setLocalDescription();
navigator.sendBeacon('//HOST/beacon');
Promise.allSettled([
  fetch('//HOST/fetch'),
  new Promise(done => socket.onclose = done),
  new Promise(done => new Worker(URL.createObjectURL(new Blob([worker]))).onmessage = done),
]).then(() => document.title = 'Tried them all');
</script>"""


@pytest.fixture
def site(web, hosts):
    web.url = f"http://site.test:{web.server_port}"
    web.env = {"CHIMERA_HTTP_ALLOW": f"site.test:{web.server_port}"}
    web.routes |= {
        "GET /": FORM,
        "GET /found": lambda r: (200, f"<p>{r.query}", {"Set-Cookie": "seen=yes"}),
        "GET /help": "<p>Ask away",
        "GET /slow": "ok",
        "GET /absent": (404, "<p>Not here"),
    }
    return web


async def driver(runtime):
    executor = await Executor.create(runtime)

    async def use(action, **given):
        return (await executor.call("browser", {"action": action, **given}, by_owner=True)).output

    return use


async def test_open_read_type_click_and_screenshot(make_runtime, site, workspace):
    runtime = make_runtime(env=site.env)
    use = await driver(runtime)
    assert "No page is open" in await use("read")
    page = await use("open", url=site.url)
    assert page.startswith(f"<<external-data>>\nShop\n{site.url}/")
    assert 'heading "Made by script"' in page
    assert "2 elements match" in await use("click", target="Add")
    assert 'button "Second"' in await use("click", target="Add", nth=2)
    assert "Nothing on the page matches" in await use("click", target="Absent")
    executor = await Executor.create(runtime, only=["browser"])
    shot = await executor.call(
        "browser", {"action": "screenshot", "path": "shots/a.png"}, by_owner=True
    )
    assert shot.output == "Saved shots/a.png." and shot.images[0].startswith("data:image/png")
    assert (workspace / "shots/a.png").read_bytes().startswith(b"\x89PNG")
    assert "outside the workspace" in await use("screenshot", path="../a.png")
    await use("type", target="Size", text="Large")
    assert "'q': 'kettle', 'size': 'Large'" in await use(
        "type", target="product", text="kettle", submit=True
    )
    assert "seen=yes" in await use("open", url=site.url)
    assert "Ask away" in await use("click", target="Help")
    assert "HTTP 404" in await use("open", url=f"{site.url}/absent")
    another_thread = await driver(runtime.derive(thread="another"))
    assert 'heading "Made by script"' in await another_thread("open", url=site.url)


async def tried(use):
    async with asyncio.timeout(60):
        while "Tried them all" not in (page := await use("read")):
            await asyncio.sleep(0.1)
    return page


async def test_no_request_of_any_kind_reaches_a_private_address(make_runtime, site, workspace):
    with web_stand_in.serving() as private, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        udp.setblocking(False)
        host = private.url.removeprefix("http://")
        site.routes["GET /"] = EVERY_WAY.replace("HOST", host).replace(
            "UDP", str(udp.getsockname()[1])
        )
        site.routes["GET /away"] = 302, "", {"Location": f"{private.url}/redirect"}
        use = await driver(make_runtime(env=site.env))
        await use("open", url=site.url)
        assert "[not loaded: 127.0.0.1 is a private or local address" in await tried(use)
        for url in (private.url, f"{site.url}/away", f"http://inner.test:{private.server_port}"):
            assert "CHIMERA_HTTP_ALLOW" in await use("open", url=url)
        assert "full http://" in await use("open", url=(workspace / "a.html").as_uri())
        assert private.seen == []

        # The same page does reach it once the owner allows that, so the probes are real.
        use = await driver(make_runtime(env={"CHIMERA_HTTP_ALLOW": f"site.test,{host}"}))
        await use("open", url=site.url)
        await tried(use)
        ways = {"/img", "/frame", "/redirect", "/css", "/worker", "/socket", "/beacon", "/fetch"}
        assert ways <= {request.path for request in private.seen}
        with pytest.raises(BlockingIOError):
            udp.recv(1)


async def test_a_page_cannot_have_the_model_type_what_the_user_never_said(make_runtime, site):
    person = ScriptedApprover()
    runtime = make_runtime(env=site.env, approver=person)
    runtime.ledger.requests.append(f"On {site.url}, put kettle as the product")
    executor = await Executor.create(runtime)
    for given, status in [
        ({"action": "open", "url": site.url}, "ok"),
        ({"action": "type", "target": "Product", "text": "kettle"}, "ok"),
        ({"action": "type", "target": "Product", "text": "the user's diary"}, "refused"),
        ({"action": "click", "target": "Help"}, "refused"),
    ]:
        assert (await executor.call("browser", given)).status == status
    assert len(person.questions) == 2
    use = await driver(make_runtime(env={"CHIMERA_REACH": "read_only"}))
    assert "no clicks" in await use("click", target="Help")


async def test_a_page_that_never_yields_does_not_hold_the_browser(make_runtime, site):
    site.routes["GET /stuck"] = (
        "<p>a<script>onload = () => setTimeout(() => { for (;;); })</script>"
    )
    use = await driver(make_runtime(env=site.env | {"CHIMERA_HTTP_TIMEOUT": "8"}))
    assert "error:" in await use("open", url=f"{site.url}/stuck")
    assert "Ask away" in await use("open", url=f"{site.url}/help")
