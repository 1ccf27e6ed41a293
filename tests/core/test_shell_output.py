"""Output reads as a terminal would finally show it."""

import pytest

from chimera_workspace._shell.output import Live, shown


@pytest.mark.parametrize(
    ("printed", "final"),
    [
        (b"plain  \n\ttext\n", "plain  \n\ttext\n"),
        (b"\x1b[1;31mred\x1b[0m\x1b(B\r\n", "red\n"),
        (b"  1%\r 50%\r100%\ndone\n", "100%\ndone\n"),
        (b"downloading\rok\n", "okwnloading\n"),
        (b"downloading\r\x1b[Kok\n", "ok\n"),
        (b"downloading\x1b[2K\x1b[1Gok", "ok"),
        (b"work |\b/\b-\bdone\n", "work done\n"),
        (b"a: 1%\nb: 1%\n\x1b[2A\x1b[2Ka: ok\n\x1b[2Kb: ok\n", "a: ok\nb: ok\n"),
        (b"kept\nx\ny\n\x1b[2F\x1b[Jend\n", "kept\nend\n"),
        (b"an error\n\x1b[H\x1b[2J\x1b[3Jfresh\n", "an error\nfresh\n"),
        (b"\x1b[?25l\x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\\x1b[?25h", "link"),
        (b"\x1b[999999999A\x1b[999999999Dtop", "top"),
    ],
)
def test_what_is_left_on_the_screen(printed, final):
    assert shown(printed) == final


def test_live_output_waits_for_a_whole_line_so_that_a_secret_is_masked():
    lines = []
    live = Live(lines.append, lambda text: text.replace("hunter2", "[secret]"))
    live.add(b"it is hun")
    live.add(b"ter2\nand th")
    assert lines == ["it is [secret]\n"]
