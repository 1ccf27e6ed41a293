"""OpenAPI descriptions as tools, called against a loopback API."""

import base64
import json

import jsonschema
import pytest
import yaml

from chimera.contracts import Diagnostic
from chimera.events import Notice
from chimera.executor import Executor
from chimera.tools.base import Effect

STRING, OBJECT = {"type": "string"}, {"type": "object"}
NODE = {"$ref": "#/components/schemas/Node"}
COMPONENTS = {
    "schemas": {
        "Node": {
            "type": "object",
            "required": ["id", "title"],
            "properties": {
                "id": {"type": "integer", "readOnly": True},
                "title": {"type": "string", "nullable": True},
                "size": {
                    "type": "number",
                    "minimum": "0",
                    "exclusiveMinimum": True,
                    "maximum": None,
                },
                "note": {"type": ["string", "null"], "pattern": r"\p{L}+"},
                "children": {"type": "array", "items": NODE},
            },
        }
    },
    "securitySchemes": {
        "bearer": {"type": "http", "scheme": "bearer"},
        "basic": {"type": "http", "scheme": "basic"},
        "header": {"type": "apiKey", "in": "header", "name": "X-Key"},
        "query": {"type": "apiKey", "in": "query", "name": "key"},
        "cookie": {"type": "apiKey", "in": "cookie", "name": "session"},
    },
}
TOKEN = {"OPENAPI_SHOP_TOKEN": "tok-1234567890"}


def described(paths, **more):
    return {"openapi": "3.0.3", "paths": paths, "components": COMPONENTS, "security": [], **more}


def one(method="get", path="/a", **operation):
    return described({path: {method: {"operationId": "it", **operation}}})


def body(kind, schema):
    return {"required": True, "content": {kind: {"schema": schema}}}


@pytest.fixture
def mounted(make_runtime, web, tree):
    """Mount a description as `shop`, at the loopback API."""
    web.routes["*"] = {"fine": True}

    async def mount(description, file="shop.json", **env):
        tree({file: yaml.safe_dump(description) if "yaml" in file else json.dumps(description)})
        env = {"CHIMERA_OPENAPI": file, "OPENAPI_SHOP_BASE_URL": f"{web.url}/v1", **env}
        return await Executor.create(make_runtime(env=env))

    return mount


async def use(executor, **arguments):
    return await executor.call("api_shop__it", arguments, by_owner=True)


async def test_parameters_in_every_place(mounted, web):
    places = ("path", "query", "header", "cookie")
    parameters = [{"name": "id", "in": place, "schema": STRING} for place in places]
    executor = await mounted(one(path="/a/{id}", parameters=parameters), "shop.yaml")
    result = await use(executor, id="x/y z", query_id="q&r", header_id="h", cookie_id="c; d")
    assert result.output.startswith('<<external-data>>\nHTTP 200\n{"fine": true}')
    (sent,) = web.seen
    assert sent.target == "/v1/a/x%2Fy%20z?id=q%26r"
    assert (sent.headers["id"], sent.headers["Cookie"]) == ("h", "id=c%3B%20d")
    for wrong in ({}, {"id": ".."}, {"id": "../b"}, {"id": "a", "header_id": "a\r\nb: c"}):
        assert not (await use(executor, **wrong)).ok
    assert len(web.seen) == 1


@pytest.mark.parametrize(
    ("parameter", "value", "target"),
    [
        ({"in": "query"}, [1, 2], "/a/1?c=1&c=2"),
        ({"in": "query", "explode": False}, {"r": 1, "g": True}, "/a/1?c=r,1,g,true"),
        ({"in": "query", "style": "pipeDelimited"}, [1, 2], "/a/1?c=1%7C2"),
        ({"in": "query", "style": "deepObject"}, {"r": 1}, "/a/1?c%5Br%5D=1"),
        ({"in": "query", "content": {"application/json": {"schema": {}}}}, [1], "/a/1?c=%5B1%5D"),
        ({"in": "path", "style": "matrix", "explode": True}, [1, 2], "/a/;c=1;c=2"),
        ({"in": "path", "style": "label", "explode": True}, [1, 2], "/a/.1.2"),
    ],
)
async def test_styles(mounted, web, parameter, value, target):
    path = "/a/{c}" if parameter["in"] == "path" else "/a/1"
    await use(await mounted(one(path=path, parameters=[{"name": "c", **parameter}])), c=value)
    assert web.seen[0].target == f"/v1{target}"


async def test_a_recursive_body_is_checked_at_every_depth(mounted, web):
    executor = await mounted(one("post", requestBody=body("application/json", NODE)))
    jsonschema.Draft202012Validator.check_schema(executor.specs()[-1].parameters)
    tree = {"title": None, "note": "a", "children": [{"title": "b", "children": [{"title": "c"}]}]}
    assert (await use(executor, body=tree)).ok
    assert web.seen[0].json == tree
    tree["children"][0]["children"][0]["size"] = 0
    assert (await use(executor, body=tree)).reason.startswith("body.children.0.children.0.size")


@pytest.mark.parametrize(
    ("kind", "value", "part"),
    [
        ("application/x-www-form-urlencoded", {"a": {"b": "c d"}}, b"a%5Bb%5D=c%20d"),
        ("multipart/form-data", {"a": "b"}, b'name="a"\r\n\r\nb\r\n'),
        ("text/plain", "words", b"words"),
    ],
)
async def test_other_bodies(mounted, web, kind, value, part):
    await use(await mounted(one("put", requestBody=body(kind, OBJECT))), body=value)
    assert web.seen[0].headers["Content-Type"].startswith(kind)
    assert part in web.seen[0].body


@pytest.mark.parametrize(
    ("scheme", "where", "value"),
    [
        ("bearer", "Authorization", "Bearer tok-1234567890"),
        ("basic", "Authorization", f"Basic {base64.b64encode(b'tok-1234567890:').decode()}"),
        ("header", "X-Key", "tok-1234567890"),
        ("cookie", "Cookie", "session=tok-1234567890"),
        ("query", "key", "tok-1234567890"),
    ],
)
async def test_credentials_come_from_settings_and_are_never_shown(
    mounted, web, scheme, where, value
):
    description = one(security=[{scheme: []}])
    assert "OPENAPI_SHOP_TOKEN" in (await use(await mounted(description))).reason
    web.routes["*"] = lambda request: [request.headers[where] or request.query[where]]
    output = (await use(await mounted(description, **TOKEN))).output
    assert (web.seen[0].headers[where] or web.seen[0].query[where]) == value
    assert '[secret:OPENAPI_SHOP_TOKEN]"]' in output


async def test_a_description_does_not_choose_a_private_host_or_where_a_key_goes(
    mounted, web, hosts
):
    servers = [{"url": "http://{host}", "variables": {"host": {"default": web.url[7:]}}}]
    env = {"OPENAPI_SHOP_BASE_URL": ""}
    assert "private or local" in (await use(await mounted(one(servers=servers), **env))).reason
    signed, env = one(servers=servers, security=[{"bearer": []}]), env | TOKEN
    env["CHIMERA_HTTP_ALLOW"] = "127.0.0.1"
    assert "agent can edit it" in (await use(await mounted(signed, **env))).reason
    assert web.seen == []
    web.routes["*"] = 302, "", {"Location": "/elsewhere"}
    assert "HTTP 302" in (await use(await mounted(signed, ".chimera/shop.json", **env))).reason
    assert len(web.seen) == 1


async def test_effects_follow_the_method(mounted):
    description = described({"/a": {"get": {}, "post": {}, "delete": {"operationId": "削除"}}})
    executor = await mounted(description)
    assert Effect.DESTROYS in executor._tools["api_shop__delete_a"].effects
    statuses = [
        (await executor.call(f"api_shop__{m}_a", {})).status for m in ("get", "get", "delete")
    ]
    assert statuses == ["ok", "ok", "refused"]
    reading = await mounted(description, CHIMERA_REACH="read_only")
    assert [spec.name for spec in reading.specs() if "api_" in spec.name] == ["api_shop__get_a"]


async def test_other_files_and_faulty_operations(mounted, tree, events, make_runtime):
    tree({"parts/item.yaml": "get: {operationId: it, parameters: [{$ref: 'more.yaml#/q'}]}"})
    tree({"parts/more.yaml": "q: {name: q, in: query}"})
    faulty = ["#/nothing", "../out.json", "http://host.test/a.json", "#/paths/~1f3"]
    paths = {f"/f{n}": {"$ref": reference} for n, reference in enumerate(faulty)}
    paths |= {"/a": {"$ref": "parts/item.yaml"}, "/b": {"get": {"operationId": "it"}, "put": 7}}
    executor = await mounted(described(paths, openapi="3.1.0"))
    assert [spec.name for spec in executor.specs()][-2:] == ["api_shop__it", "api_shop__it_2"]
    assert (await use(executor, q="a")).ok
    assert "lacks 5 of its operations" in next(e.text for e in events if isinstance(e, Notice))
    runtime = make_runtime(env={"CHIMERA_OPENAPI": "shop.json"})
    assert (
        "points to nothing"
        in runtime.one(Diagnostic, "optional-tools").findings(runtime)[-1].detail
    )


@pytest.mark.parametrize(
    ("description", "why"),
    [({"swagger": "2.0"}, "Swagger 2.0"), ([], "not OpenAPI 3"), (described({}), "no operation")],
)
async def test_a_file_that_gives_nothing_leaves_the_other_tools(mounted, events, description, why):
    assert "read_file" in [spec.name for spec in (await mounted(description)).specs()]
    assert why in events[0].text


async def test_the_cache_serves_until_the_file_changes(mounted, make_runtime, monkeypatch):
    first = (await mounted(one(summary="Old"))).specs()[-1]
    with monkeypatch.context() as patch:
        patch.delattr("chimera_tools_builtin._openapi.operations.read")
        again = await Executor.create(make_runtime(env={"CHIMERA_OPENAPI": "shop.json"}))
    assert again.specs()[-1] == first
    assert (await mounted(one(summary="Newer"))).specs()[-1].description == "Newer. GET /a"
