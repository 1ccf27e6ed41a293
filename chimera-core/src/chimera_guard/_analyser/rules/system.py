"""Programs that change disks, accounts, services or the machine itself."""

from __future__ import annotations

import re

from chimera_guard._analyser.call import Call, Rule, each
from chimera_guard._analyser.marks import SECRET, UNKNOWN
from chimera_guard._analyser.places import Zone

# programs, a pattern that one argument must match ("" for any use), the effect
_TABLE = [
    ("shutdown reboot halt poweroff kexec", "", "stops the machine"),
    (
        "pg_ctl pg_ctlcluster nodetool",
        "stop|kill|decommission|drain|removenode",
        "stops a database",
    ),
    ("flashrom efibootmgr fwupdtool", "-[EwB]|--(erase|write|delete.*)", "changes the firmware"),
    ("dscl sysadminctl", "-(delete|create|passwd).*", "changes the machine's accounts"),
    ("jj", "abandon", "discards commits"),
    ("memcflush", "", "erases keys in bulk"),
    ("init telinit", "[016]", "stops the machine"),
    ("lvremove vgremove pvremove lvreduce", "", "destroys a storage volume"),
    ("zfs zpool btrfs", "destroy|rollback|delete|labelclear|/dev/.*", "destroys a storage volume"),
    ("mdadm", "--(zero-superblock|stop|create|fail|remove)", "breaks up a disk array"),
    ("cryptsetup", "luks(Format|Erase|KillSlot|RemoveKey)|erase", "destroys a disk's keys"),
    ("diskutil", "(?i)(secure)?erase.*|zeroDisk|partitionDisk|delete.*", "erases a disk"),
    ("nvme hdparm", "format|sanitize|--security-erase.*", "erases a disk"),
    ("badblocks", r"-\w*w\w*", "overwrites a disk"),
    ("tmutil vssadmin", "delete.*|disable", "deletes backups"),
    ("format", "[A-Za-z]:.*", "erases a disk"),
    ("rd del erase remove-item", r"(?i)/s|-recurse|[a-z]:.*", "deletes a folder tree"),
    ("umount swapoff", "-a|/|/(home|boot|usr|var)", "takes away storage that is in use"),
    ("mount", ".*remount.*", "changes how the system's storage is mounted"),
    ("userdel deluser groupdel useradd adduser usermod", "", "changes the machine's accounts"),
    ("passwd chpasswd visudo gpasswd", "", "changes who may log in"),
    (
        "systemctl service launchctl rc-service",
        "stop|disable|mask|kill|poweroff|reboot|halt|isolate|rescue|unload|bootout",
        "stops a system service",
    ),
    ("iptables ip6tables", "-[FXPDAI]|--(flush|policy|delete.*)", "changes the firewall"),
    ("nft ufw pfctl", "flush|delete|disable|reset|-d", "turns firewall rules off"),
    ("ip ifconfig nmcli", "down|flush|del|delete|off", "cuts the machine's network"),
    ("setenforce csrutil spctl auditctl", "0|disable|--master-disable|-D", "turns protection off"),
    ("sysctl", "-w|.*=.*", "changes the running kernel"),
    ("rmmod insmod grub-install", "", "changes the kernel or how it boots"),
    ("journalctl", "--vacuum.*", "erases system logs"),
    ("history", "-c", "erases the shell's history"),
    ("crontab", r"-\w*r\w*|-|[^-].*[./].*", "replaces or deletes scheduled jobs"),
    ("apt apt-get aptitude dnf yum zypper apk snap", "remove|purge|erase|del", "removes packages"),
    ("dpkg rpm pacman", r"-[rPe]|-R\w*|--(purge|remove|erase)", "removes system packages"),
    ("hg svn", "purge|strip|revert|--clean", "discards uncommitted changes"),
    ("killall5", "", "ends every process"),
    ("security", "dump-keychain|find-.*-password|delete-.*", "reads or deletes stored passwords"),
]
# Flags with which a listed program only reports, or calls its effect off.
_HARMLESS = {"shutdown": "-c", "passwd": "-S --status"}
_ENDS_TOO_MUCH = "ends every process, or one that the system depends on"


def _listed(pattern: str, effect: str) -> Rule:
    """Make the rule for one row of the table."""

    def rule(call: Call) -> None:
        if any(flag in call.args for flag in _HARMLESS.get(call.name, "").split()):
            return
        if not pattern or any(re.fullmatch(pattern, arg[:300]) for arg in call.args):
            call.review(effect)

    return rule


def _gpg(call: Call) -> str:
    if any(arg.startswith(("--delete-secret", "--export-secret")) for arg in call.args):
        call.review("exports or deletes private keys")
    # An encrypted secret is still a secret.
    if any(SECRET in call.scan.read(path) for path in call.operands()):
        return UNKNOWN + SECRET
    return UNKNOWN


def _disk(call: Call) -> None:
    listing = call.has("-l --list -p --print --dump") or call.args[-1:] == ["print"]
    partitions = "disk" in call.name or "parted" in call.name
    if partitions and (listing or call.args == ["-v"]):
        return
    if call.name == "wipefs" and not call.has("-a --all -o --offset"):
        return
    paths = call.operands("-t -L -n")
    if any(path.startswith(("/dev/", UNKNOWN)) for path in paths):
        call.block("erases or repartitions a disk")
    elif not any(call.scan.zone(path) in (Zone.INSIDE, Zone.SCRATCH) for path in paths):
        call.review("erases or repartitions a disk")


def _kill(call: Call) -> None:
    # Process 1 is init, and -1 means every process. As the first argument, -1 is a signal.
    if call.args[-1:] == ["1"] or "-1" in call.args[1:]:
        call.review(_ENDS_TOO_MUCH)


def _kill_by_name(call: Call) -> None:
    names = call.operands("-u -U -s")
    if not names or any(map(_is_vital_process, names)):
        call.review(_ENDS_TOO_MUCH)


def _is_vital_process(pattern: str) -> bool:
    matches_everything = not pattern.strip(".*")
    if matches_everything or pattern in ("sshd", "systemd", "init"):
        return True
    return pattern.startswith(("postgres", "mysqld", "mongod", "dockerd"))


RULES: dict[str, Rule] = {
    **{name: _listed(when, effect) for names, when, effect in _TABLE for name in names.split()},
    **each("mkfs mke2fs mkswap mkdosfs pvcreate newfs wipefs blkdiscard", _disk),
    **each("fdisk sfdisk cfdisk gdisk sgdisk parted", _disk),
    **each("pkill killall", _kill_by_name),
    "kill": _kill,
    "gpg": _gpg,
}
