"""What is hidden follows the machine and the settings, in a process that lives long."""

from chimera import shell


async def test_a_later_login_a_moved_link_and_a_new_setting_all_count(make_runtime, tmp_path):
    user, first, second, private = (tmp_path / name for name in ("user", "a", "b", "private"))
    for folder in (user, first, second, private):
        folder.mkdir(exist_ok=True)
    runtime = make_runtime({"HOME": str(user)})
    (user / ".npmrc").write_text("registry=https://packages.example\n")
    assert not {first, second, private, user / ".npmrc"} & set(shell.hidden(runtime))

    (user / ".ssh").symlink_to(first)
    assert first in shell.hidden(runtime)

    (user / ".ssh").unlink()
    (user / ".ssh").symlink_to(second)
    (user / ".npmrc").write_text("_authToken=abc\n")
    runtime.settings.save("CHIMERA_SANDBOX_HIDE", str(private))
    hidden = set(shell.hidden(runtime))
    assert {second, private, user / ".npmrc"} <= hidden
    assert first not in hidden
