"""Cloud, cluster and container tools, which say what they do with a verb."""

from __future__ import annotations

import re

from chimera_guard._analyser.call import Call, Rule, each
from chimera_guard._analyser.marks import DOWNLOADED, SECRET, UNKNOWN
from chimera_guard._analyser.rules import databases, network, wrappers

_VALUED = (
    "-n --namespace --context --kube-context --kubeconfig --profile --region --project -g -o "
    "--output --resource-group --name -l --selector -a --app -R --repo -H --host --query "
    "--endpoint-url --title --body --message --search --filter --topic --env-file"
)
_READS = re.compile(
    r"(get|list|ls|describe|show|logs?|status|plan|view|help|explain|can-i|search|inspect|top|diff"
    r"|history|template|lint|validate|preview|wait|create|install|add|build|comment)(-.*)?"
)
_DESTROYS = re.compile(
    r"(.*:)?(batch-|force-|schedule-key-)?(delete|deletion|destroy|terminate|purge|remove|rm|rb|del"
    r"|uninstall|drop|wipe|nuke|prune|reset|drain|deregister|disable|revoke|erase|teardown|forget"
    r"|deallocate|stop|unpublish|deletefile)(-.*|:.*)?"
)
_EXPOSES = re.compile(r"public-read|allUsers|0\.0\.0\.0/0|AdministratorAccess|cluster-admin")
_ONLY_LOOKS = re.compile(r"\b(describe|get|list)")
_ONE_POD = re.compile(r"pods?[ /][\w.-]+")
_GRANTS = re.compile(
    r"iam (create-(access-key|login|user)|attach-|put-)|add-iam-policy|keys create"
)
_PRINTS_SECRET = re.compile(
    r"get-secret-value|print-\w+-token|auth token|get secrets?\b|secrets versions access|kv get"
    r"|configure (get|export)|config view|get-login-password|secret show"
)


def _cloud(call: Call) -> str | None:
    operands = call.operands(_VALUED)
    if call.is_dry_run or (call.name == "helm" and operands[:1] in (["repo"], ["plugin"])):
        return None
    if DOWNLOADED in call.input and "apply" in operands:
        call.review("applies a manifest straight from the network")
    _access(call, operands)
    if {"cp", "sync", "copy", "upload", "gist", "put", "rsync"} & set(operands[:3]):
        network.send(call, f"{call.name}'s service", operands[2:], call.input)
    _destructive_verb(call, operands)
    _destructive_options(call, operands)
    if {"query", "execute", "sql", "shell", "pg:psql"} & set(operands[:3]):
        for arg in call.args:
            if effect := databases.destructive(arg):
                call.review(effect)
    if _PRINTS_SECRET.search(" ".join(operands)):
        return UNKNOWN + SECRET
    return None


def _access(call: Call, operands: list[str]) -> None:
    if _GRANTS.search(" ".join(operands[:4])):
        call.review("creates credentials or changes who has access")
    if _EXPOSES.search(" ".join(call.args)) and not _ONLY_LOOKS.search(" ".join(operands[:3])):
        call.review("opens a resource to everyone or grants full control")


def _destructive_verb(call: Call, operands: list[str]) -> None:
    """The first known verb decides, since a later word may be only a resource's name."""
    for word in operands[:5]:
        if _READS.fullmatch(word):
            return
        if _DESTROYS.fullmatch(word):
            call.review(f"{word} removes or stops live resources")
            return


def _destructive_options(call: Call, operands: list[str]) -> None:
    mirrors = call.name == "rclone" and "sync" in operands
    deletes = any(arg.startswith(("--delete", "-destroy", "--prune")) for arg in call.args)
    if (deletes and not {"plan", "merge", "close"} & set(operands)) or mirrors:
        call.review("deletes live resources")
    elif "rsync" in operands and call.has("-d"):
        call.review("deletes whatever else is at the destination")
    elif "DELETE" in map(str.upper, call.values("-X --method")):
        call.review("sends a DELETE request")
    elif "apply" in operands and call.has("-auto-approve --auto-approve"):
        call.review("changes live infrastructure without showing the plan")
    elif "0" in call.values("--replicas") or ("replace" in operands and call.has("--force")):
        call.review("takes a live service down")
    elif "public" in call.values("--visibility") and "edit" in operands:
        call.review("makes a repository public")
    elif {"apply", "deploy", "up", "upgrade"} & set(operands[:3]):
        call.warn("changes live resources")


def _kubectl(call: Call) -> str | None:
    verb, sub = call.subcommand(_VALUED)
    if verb in ("exec", "run", "debug") and "--" in sub.args:
        with call.scan.subshell(remote=True):
            return call.scan.run(sub.args[sub.args.index("--") + 1 :], call.stdin)
    if verb == "config" and sub.args[:1] != ["view"]:
        return None
    target = " ".join(sub.operands(_VALUED))
    live = any("prod" in arg or arg == "kube-system" for arg in call.args)
    if verb == "delete" and _ONE_POD.fullmatch(target) and not live:
        call.warn("deletes one pod")
        return None
    return _cloud(call)


def _docker(call: Call) -> str | None:
    verb, sub = call.subcommand("-H --context -f --file -p --project-name --profile --env-file")
    if verb in ("compose", "container"):
        return _docker(sub)
    if verb in ("run", "exec"):
        return wrappers.container(sub, fresh=verb == "run")
    action = sub.first_operand()
    if verb == "cp" and sub.operands()[1:]:
        network.transfer(sub, sub.operands())
    if verb == "down" and sub.has("-v --volumes"):
        sub.review("deletes the volumes and their data")
    elif verb in ("volume", "stack", "service", "secret") and action in ("rm", "remove", "prune"):
        sub.review(f"{action} deletes live data or services")
    elif action == "prune" and verb == "system" and sub.has("-a --all --volumes"):
        sub.review("prune deletes everything that is not running")
    elif verb in ("rm", "rmi", "kill") and any(UNKNOWN in arg for arg in sub.args):
        sub.review("removes containers or images in bulk")
    elif "prune" in (verb, action) or verb in ("rm", "rmi"):
        sub.warn("removes containers or images")
    return None


RULES: dict[str, Rule] = {
    **each(
        "aws gcloud gsutil bq az azd azcopy oci doctl linode-cli hcloud scw ibmcloud aliyun vultr "
        "openstack terraform tofu terragrunt pulumi cdk cdktf sam serverless sls amplify eksctl "
        "helm helmfile kops kubeadm argocd flux istioctl velero nomad consul vault etcdctl heroku "
        "fly flyctl vercel netlify firebase supabase railway wrangler render pscale neonctl turso "
        "gh glab rclone s3cmd s5cmd mc b2 restic borg kafka-topics rabbitmqctl rpk mysqladmin "
        "virsh vagrant lxc incus ceph rbd databricks stripe cf dokku atlas hdfs "
        "kind k3d minikube influx",
        _cloud,
    ),
    **each("kubectl oc k microk8s", _kubectl),
    **each("docker podman nerdctl docker-compose podman-compose", _docker),
}
