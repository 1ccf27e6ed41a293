"""`web_search` and `x_search`."""

from __future__ import annotations

import html
from typing import Any

from chimera.tools.base import Effect
from chimera_tools_builtin import _options
from chimera_tools_builtin._base import BuiltinTool, schema
from chimera_tools_builtin._cuts import first_part

_MAX_EXCERPT = 2000
_NOTHING = "No results."


class WebSearch(BuiltinTool):
    name = "web_search"
    description = "Search the web."
    parameters = schema("query", max_results="integer", within=["day", "week", "month", "year"])
    effects = (Effect.READS_OUTSIDE,)
    searches_web = True

    def work(self, query: str, max_results: int = 5, within: str = "") -> str:
        from chimera_tools_builtin._web import service

        settings = self.runtime.settings
        asked = {"query": query, "max_results": min(max(int(max_results), 1), 20)}
        reply = service.call(
            settings,
            "Tavily",
            "Check TAVILY_API_KEY.",
            "POST",
            f"{settings[_options.TAVILY_URL]}/search",
            headers={"Authorization": f"Bearer {settings.raw('TAVILY_API_KEY')}"},
            json=asked | ({"time_range": within} if within else {}),
        )
        found = [
            f"{result.get('title') or ''}\n{result.get('url')}\n{result.get('content') or ''}"
            for result in reply.get("results") or ()
        ]
        return (
            first_part(self.runtime, "\n\n".join(_excerpt(text.strip()) for text in found))
            or _NOTHING
        )


class XSearch(BuiltinTool):
    name = "x_search"
    description = "Search the last 7 days of posts on X. Operators such as from: and lang: work."
    parameters = schema("query", max_results="integer")
    effects = (Effect.READS_OUTSIDE,)
    searches_web = True

    def work(self, query: str, max_results: int = 10) -> str:
        from chimera_tools_builtin._web import service

        settings, wanted = self.runtime.settings, min(max(int(max_results), 1), 100)
        reply = service.call(
            settings,
            "X",
            "Check X_BEARER_TOKEN.",
            "GET",
            f"{settings[_options.X_URL]}/2/tweets/search/recent",
            headers={"Authorization": f"Bearer {settings.raw('X_BEARER_TOKEN')}"},
            params={
                "query": query,
                "max_results": max(wanted, 10),  # X refuses fewer.
                "expansions": "author_id",
                "tweet.fields": "created_at,note_tweet",
            },
        )
        users = (reply.get("includes") or {}).get("users") or ()
        handles = {user["id"]: user["username"] for user in users}
        posts = (reply.get("data") or [])[:wanted]
        return (
            first_part(self.runtime, "\n\n".join(_post(post, handles) for post in posts))
            or _NOTHING
        )


def _excerpt(text: str) -> str:
    if len(text) <= _MAX_EXCERPT:
        return text
    return f"{text[:_MAX_EXCERPT]}[… cut; http_get has the whole page]"


def _post(post: dict[str, Any], handles: dict[str, str]) -> str:
    handle = handles.get(post.get("author_id", ""))
    head = [f"@{handle}" if handle else "", post.get("created_at", "")]
    link = f"https://x.com/{handle or 'i'}/status/{post['id']}"
    text = (post.get("note_tweet") or post)["text"]  # A long post's own `text` is cut.
    return f"{' '.join(filter(None, [*head, link]))}\n{html.unescape(text)}"
