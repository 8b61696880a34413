"""Turn an error from MLflow or its database into one message, with a cause and a remedy."""

import re

MAX_CAUSE_LENGTH = 300
CHECK_THE_URI = "Check tracking.uri and MLFLOW_TRACKING_URI"

# Each entry is a pattern, a cause that can quote the match, and a remedy. The first match wins.
KNOWN_FAILURES = (
    (
        r"^its artifact store says: .{0,300}(?<!\.)",
        r"\g<0>",
        "Check that the experiment's artifact location exists, and that this machine has "
        "credentials for it (for s3://, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY)",
    ),
    (
        r"out-of-date database schema",
        "its database is from another release of MLflow",
        "Back it up, and run `mlflow db upgrade` with that URI. If it is from a later release "
        "than the installed one, upgrade MLflow instead",
    ),
    (
        r"certificate verify failed: ([^(]*[^( ])",
        r"its certificate is not trusted (\1)",
        "Set MLFLOW_TRACKING_SERVER_CERT_PATH to the file of that certificate, or of its issuer",
    ),
    (
        r"SSLError",
        "no secure connection could be made",
        "Check whether the URI should start with http:// or https://",
    ),
    (
        r"(?:too many |error code )(5\d\d|429)|\b(5\d\d) Server Error",
        r"the server answered with HTTP \1\2",
        "Look for the reason in the server's own log",
    ),
    (
        r"Invalid model version source",
        "the registry does not accept a model from this artifact location",
        "A separate registry server needs the artifacts in a bucket, such as s3://. Otherwise, "
        "unset MLFLOW_REGISTRY_URI, or set it to a database",
    ),
    (
        r"Invalid Host header",
        "the server does not accept the host name in this URI",
        "Start `mlflow server` with that name and port among its --allowed-hosts",
    ),
    (
        r"error code (40[13])|\b(40[13]) Client Error|PERMISSION_DENIED|UNAUTHENTICATED",
        "the server refused the credentials",
        "Set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN",
    ),
    (
        r"(?i)<html|<!doctype|not in a valid JSON format",
        "the server answered with a web page instead of MLflow's API",
        CHECK_THE_URI,
    ),
    (
        r"timeout exception|timed out|NewConnectionError|NameResolutionError|Connection(Reset| ab)"
        r"|RemoteDisconnected|Connection refused",
        "the server does not answer",
        "Check its address and that it is up",
    ),
    (r"database or disk is full|disk I/O error", r"\g<0>", "Free some disk space"),
    (
        r"database disk image is malformed|file is not a database",
        r"\g<0>",
        "Move that file aside: `digitlab log REF...` rebuilds runs from Git",
    ),
)


def explain(where: str, report: str) -> str:
    report = " ".join(report.split("\n[SQL")[0].split())
    cause, remedy = report[:MAX_CAUSE_LENGTH].rstrip("."), CHECK_THE_URI
    for pattern, known_cause, known_remedy in KNOWN_FAILURES:
        if match := re.search(pattern, report):
            cause, remedy = match.expand(known_cause), known_remedy
            break
    return (
        f"MLflow at {where} failed: {cause}.\n"
        f"{remedy}. Then run the command again. Results in the workspace are kept."
    )
