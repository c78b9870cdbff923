"""What the stand-in's Configuration as Code plugin takes: the keys of Jenkins' own, and no others."""
import re

import yaml

from .lab import REPOSITORY

MAX_CHARACTERS = 3 << 20
START_UP = yaml.safe_load((REPOSITORY / "deploy/jenkins/jenkins.yaml").read_text())
SSH_LAUNCHER = {
    "host": str,
    "port": int,
    "credentialsId": str,
    "javaPath": str,
    "workDir": str,
    "sshHostKeyVerificationStrategy": {"manuallyTrustedKeyVerificationStrategy": {"requireInitialManualTrust": bool}},
}
NODE = {
    "name": str,
    "nodeDescription": str,
    "remoteFS": str,
    "numExecutors": int,
    "mode": ("EXCLUSIVE", "NORMAL"),
    "labelString": str,
    "retentionStrategy": ("always",),
    "launcher": {"inbound": {"webSocket": bool}, "ssh": SSH_LAUNCHER},
}
ANY_CREDENTIAL = {"scope": ("SYSTEM", "GLOBAL"), "id": str, "description": str}
CREDENTIAL = {
    "basicSSHUserPrivateKey": {
        **ANY_CREDENTIAL,
        "username": str,
        "passphrase": str,
        "privateKeySource": {"directEntry": {"privateKey": str}},
    },
    "string": {**ANY_CREDENTIAL, "secret": str},
}
DOCUMENT = {
    "jenkins": {
        "nodes": [{"permanent": NODE}],
        "clouds": [dict],
        "systemMessage": str,
        "numExecutors": int,
        "slaveAgentPort": int,
        "securityRealm": dict,
        "authorizationStrategy": dict,
    },
    "credentials": {"system": {"domainCredentials": [{"domain": dict, "credentials": [CREDENTIAL]}]}},
}


class Refusal(Exception):
    pass


def conform(value, shape, path="document"):
    """Returns the value with its variables expanded, as the plugin does whatever the quoting. None is known."""
    if isinstance(shape, dict) and isinstance(value, dict):
        for key in value.keys() - shape.keys():
            raise Refusal(f"Invalid configuration elements for {path}: {key} in {value}")
        return {key: conform(each, shape[key], key) for key, each in value.items()}
    if isinstance(shape, list) and isinstance(value, list):
        return [conform(each, shape[0], path) for each in value]
    if value not in shape if isinstance(shape, tuple) else type(value) is not shape:
        raise Refusal(f"{path} cannot be {value}")
    return re.sub(r"(?<!\^)\${.*?}", "", value) if isinstance(value, str) else value


def merge(first, second):
    if isinstance(first, dict) and isinstance(second, dict):
        return {**first, **second, **{key: merge(first[key], second[key]) for key in first.keys() & second.keys()}}
    if isinstance(first, list) and isinstance(second, list):
        return first + second
    raise Refusal(f"Found conflicting configuration: {first} and {second}")


def read(text, with_start_up=True):
    if len(text) > MAX_CHARACTERS:
        raise Refusal("The incoming YAML document exceeds the limit")
    document = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    return conform(merge(START_UP, document) if with_start_up else document, DOCUMENT)
