"""Tracking servers and databases that are down, slow, old or strict."""

import base64
import glob
import os
import shutil
import socket
import ssl
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psycopg
import pytest
import requests
from PIL import Image
from playwright.sync_api import expect

from tests.helpers.machine import need
from tests.helpers.sandbox import Project, blobs
from tests.helpers.servers import free_port, tracking_server, wait_until

NO_WAITING = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": 0, "MLFLOW_HTTP_REQUEST_TIMEOUT": 2}
HANG_UP = "hang up"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    host = Project(tmp_path_factory.mktemp("server"))
    with tracking_server(host.root, free_port()) as process:
        host.url = process.url
        yield host


@pytest.fixture
def client(clone, request):
    """A clone with an experiment of its own, which gives up on a server at once."""
    clone.set(tracking__experiment=request.node.name)
    clone.env |= NO_WAITING
    return clone


def statuses(server, client):
    query = "SELECT status FROM runs JOIN experiments USING (experiment_id) "
    query += "WHERE experiments.name = ? AND runs.lifecycle_stage = 'active'"
    return [status for (status,) in server.sql(query, client.params().tracking.experiment)]


@contextmanager
def front(server, client, intercept=lambda *_: None, certificate=None):
    """Put a proxy before the real server. `intercept` may return a status and a body, or HANG_UP.

    The proxy that is yielded records each request's path and credentials in `seen`.
    """

    class Handler(BaseHTTPRequestHandler):
        def handle_any(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            encoded = self.headers.get("Authorization", "").removeprefix("Basic ")
            proxy.seen.append((self.path, base64.b64decode(encoded).decode()))
            reply = intercept(self.command, self.path)
            if reply == HANG_UP:
                return
            if reply is None:
                headers = {"Content-Type": self.headers.get("Content-Type")}
                url = server.url + self.path
                answer = requests.request(self.command, url, data=body, headers=headers)
                reply = answer.status_code, answer.content
            self.send_response(reply[0])
            self.end_headers()
            self.wfile.write(reply[1])

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = handle_any  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            proxy.socket = context.wrap_socket(proxy.socket, server_side=True)
        scheme = "https" if certificate else "http"
        proxy.url = f"{scheme}://127.0.0.1:{proxy.server_port}"
        proxy.seen = []
        client.env["MLFLOW_TRACKING_URI"] = proxy.url
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        yield proxy
        proxy.shutdown()


def with_user(proxy, credentials):
    return proxy.url.replace("//", f"//{credentials}@") if credentials else proxy.url


def credentials_seen(proxy):
    return {credentials for _, credentials in proxy.seen}


def test_a_server_that_is_down_costs_only_the_log_stage_and_leaks_nothing(server, client):
    client.env["MLFLOW_TRACKING_URI"] = f"http://ann:hunter%402@127.0.0.1:{free_port()}"
    client.run("git", "remote", "set-url", "origin", "https://ann:hunter2@127.0.0.1/x.git")
    failed = client.repro(status=255)
    assert "the server does not answer" in failed.stderr
    client.env["MLFLOW_TRACKING_URI"] = server.url.replace("//", "//ann:hunter%402@")
    again = client.repro()
    assert again.stdout.count("Running stage") == 1
    assert statuses(server, client) == ["FINISHED"]
    assert "hunter" not in failed.stdout + failed.stderr + again.stdout + again.stderr
    client.run("grep", "-r", "hunter", "results", "dvc.lock", server.root, status=1)


def test_a_server_gets_one_run_and_serves_it_back(server, client, tmp_path):
    client.env |= {"MLFLOW_TRACKING_URI": server.url, "MLFLOW_HTTP_REQUEST_TIMEOUT": 30}
    client.repro()
    client.repro("--force", "--single-item", "log")
    assert statuses(server, client) == ["FINISHED"]
    client.digitlab("promote", client.digitlab("log").stdout.split()[0])
    shutil.rmtree(client.root / "outputs")
    Image.fromarray(blobs(2)[0][1]).save(picture := tmp_path / "one.png")
    assert "one.png" in client.digitlab("predict", "--model", "champion", picture).stdout
    assert client.digitlab("ui", "--no-browser").stdout.startswith(f"{server.url}/#/experiments/")
    assert not (client.root / "mlflow.db").exists()


@pytest.mark.parametrize(
    ("tracking_user", "registry_user"),
    [("ann:hunter/2 é€", "bob:hunter3"), ("ann:hunter2", ""), ("", "bob:hunter3")],
)
def test_each_server_gets_only_its_own_credentials(server, client, tracking_user, registry_user):
    with front(server, client) as tracking, front(server, client) as registry:
        client.env["MLFLOW_TRACKING_URI"] = with_user(tracking, tracking_user)
        client.env["MLFLOW_REGISTRY_URI"] = with_user(registry, registry_user)
        assert "no champion yet" in client.refuses("compare", "champion")
    assert credentials_seen(tracking) == {tracking_user}
    assert credentials_seen(registry) == {registry_user}


@pytest.mark.slow
def test_credentials_go_with_artifacts_and_are_never_printed_or_stored(server, project):
    project.set(tracking__experiment="two servers")
    with front(server, project) as tracking, front(server, project) as registry:
        project.env["MLFLOW_TRACKING_URI"] = with_user(tracking, "ann:hunter%402")
        project.env["MLFLOW_REGISTRY_URI"] = with_user(registry, "bob:hunter3")
        # MLflow refuses only the last step, after the model was uploaded and read back.
        error = project.refuses("promote")
        assert "A separate registry server needs" in error and "hunter" not in error
        del project.env["MLFLOW_REGISTRY_URI"]
        for command in ("promote", "compare champion", "ui main slow --no-browser"):
            done = project.digitlab(*command.split())
            assert "hunter" not in done.stdout + done.stderr
    assert any(path.endswith("/MLmodel") for path, _ in tracking.seen)
    assert credentials_seen(tracking) == {"ann:hunter@2"}
    assert credentials_seen(registry) == {"bob:hunter3"}
    project.run("grep", "-r", "hunter", "mlruns", server.root, status=1)


OPEN_EACH = """
import os, pathlib, sys
import mlflow
from pipeline import params
from pipeline.tracking import store
before = dict(os.environ), mlflow.get_tracking_uri()
for uri in sys.argv[1:]:
    with store.opened(pathlib.Path.cwd(), params.parse({"tracking": {"uri": uri}})) as opened:
        opened.client.search_experiments()
    assert (dict(os.environ), mlflow.get_tracking_uri()) == before
"""


def test_credentials_do_not_outlive_a_change_of_uri(server, client):
    """`watch` opens the store again in each round, in one process."""
    with front(server, client) as first, front(server, client) as second:
        del client.env["MLFLOW_TRACKING_URI"]
        client.run("python", "-c", OPEN_EACH, with_user(first, "ann:hunter2"), second.url)
    assert credentials_seen(first) == {"ann:hunter2"}
    assert credentials_seen(second) == {""}


def test_a_host_name_that_the_server_refuses_is_not_called_bad_credentials(server, client):
    def pass_on_another_host_name(method, path):
        answer = requests.request(method, server.url + path, headers={"Host": "mlflow.example"})
        return answer.status_code, answer.content

    with front(server, client, pass_on_another_host_name):
        error = client.refuses("runs")
    assert "--allowed-hosts" in error and "credentials" not in error


def test_an_s3_artifact_root_without_credentials_gets_one_message(project, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    project.sql("UPDATE runs SET artifact_uri = 's3://bucket/' || run_uuid")
    with socket.create_server(("127.0.0.1", 0)) as endpoint:
        project.env = {
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "BOTO_CONFIG": os.devnull,
            "MLFLOW_S3_ENDPOINT_URL": f"http://127.0.0.1:{endpoint.getsockname()[1]}",
        }
        error = project.refuses("compare", project.runs()[0]["id"])
        project.sql("UPDATE runs SET status = 'RUNNING'")  # so that the next command uploads
        assert "artifact store" in project.refuses("log")
    assert "artifact store" in error and "Unable to locate credentials" in error


@pytest.mark.parametrize(
    "variables",
    [{"MLFLOW_TRACKING_URI": "databricks"}, {"MLFLOW_REGISTRY_URI": "databricks://team"}],
)
def test_promote_refuses_the_databricks_workspace_registry_without_connecting(project, variables):
    with socket.create_server(("127.0.0.1", 0)) as workspace:
        host = f"http://127.0.0.1:{workspace.getsockname()[1]}"
        profiles = project.root / "profiles"
        profile = f"host = {host}\ntoken = none\n"
        profiles.write_text(f"[DEFAULT]\n{profile}[team]\n{profile}")
        project.env = NO_WAITING | variables | {"DATABRICKS_CONFIG_FILE": profiles}
        project.env |= {"DATABRICKS_HOST": host, "DATABRICKS_TOKEN": "none"}
        assert "has no aliases" in project.refuses("promote", "a-run-name")
        workspace.setblocking(False)
        with pytest.raises(BlockingIOError):
            workspace.accept()


def test_a_mute_server_gets_an_error(client):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        client.env["MLFLOW_TRACKING_URI"] = f"http://127.0.0.1:{mute.getsockname()[1]}"
        assert "the server does not answer" in client.refuses("log")


@pytest.mark.slow
def test_failed_uploads_name_their_cause_and_end_with_one_run(server, client):
    for reply, cause in (((500, b"<html>Oops"), "HTTP 500"), (HANG_UP, "does not answer")):
        with front(server, client, lambda method, _, r=reply: r if method == "PUT" else None):
            assert cause in client.refuses("log")
        assert statuses(server, client) == ["RUNNING"]  # so the fault came mid-run

    waits = [3]  # longer than any other request may take

    def acknowledge_slowly(method, _):
        if method == "PUT" and waits:
            time.sleep(waits.pop())

    with front(server, client, acknowledge_slowly):
        client.digitlab("log")
    assert not waits and statuses(server, client) == ["FINISHED"]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((200, b"2.22.1"), "runs MLflow 2.22.1, and digitlab needs MLflow 3"),
        ((401, b"<html>Sign in"), "refused the credentials"),
        ((200, b"<!doctype html><p>Welcome"), "a web page"),
    ],
    ids=["old", "strict", "other"],
)
def test_a_server_that_cannot_serve_is_named_and_gets_no_run(server, client, reply, cause):
    with front(server, client, lambda *_: reply):
        error = client.refuses("log")
    assert cause in error and "<" not in error
    assert statuses(server, client) == []


def test_a_self_signed_certificate_is_named_with_a_remedy_that_works(server, client, tmp_path):
    pem = tmp_path / "certificate.pem"
    subject = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", pem, "-out", pem]
    client.run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, *files)
    with front(server, client, certificate=pem):
        error = client.refuses("runs")
        assert "certificate is not trusted" in error and "MLFLOW_TRACKING_SERVER_CERT_PATH" in error
        client.env["MLFLOW_TRACKING_SERVER_CERT_PATH"] = pem
        client.digitlab("runs")


@pytest.mark.slow
def test_links_lead_to_the_server(server, client, open_page):
    client.env |= {"MLFLOW_TRACKING_URI": server.url, "MLFLOW_HTTP_REQUEST_TIMEOUT": 30}
    link = client.digitlab("sweep", "train.steps=2,50").stdout.split()[-1]
    rows = open_page(link).locator(".ag-center-cols-container .ag-row")
    expect(rows).to_have_count(2)
    expect(rows.and_(rows.page.locator("[row-index='0']"))).to_contain_text("1 best")

    verdict, _ = client.digitlab("ui", "main", "slow", "--no-browser").stdout.split()
    page = open_page(verdict)
    page.get_by_role("link", name="MLflow").click()
    expect(page.get_by_text("Comparing 2 Runs").first).to_be_visible()


def test_a_store_that_needs_an_upgrade_gets_the_whole_advice(project):
    project.sql("UPDATE alembic_version SET version_num = '0584bdc529eb'")
    assert "run `mlflow db upgrade` with that URI" in project.refuses("runs")


@pytest.fixture
def postgres():
    """The port of a server whose user ann has the password hunter2."""
    initdb = shutil.which("initdb") or max(
        glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=""
    )
    need(initdb, "PostgreSQL is not installed")
    port, user = free_port(), "postgres" if os.geteuid() == 0 else None  # it refuses root
    with tempfile.TemporaryDirectory() as folder:
        with open(f"{folder}/password", "w") as file:
            file.write("hunter2")
        if user:
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
        create = [initdb, "data", "-U", "ann", "--pwfile=password", "--auth=md5", "--no-sync"]
        subprocess.run(create, check=True, **options)
        start = [initdb.replace("initdb", "postgres"), "-F", "-D", "data", "-k", folder]
        with subprocess.Popen([*start, "-h", "127.0.0.1", "-p", str(port)], **options) as process:

            def is_up():
                with suppress(psycopg.OperationalError):
                    uri = f"postgresql://ann:hunter2@127.0.0.1:{port}/postgres"
                    psycopg.connect(uri).close()
                    return True

            try:
                wait_until(is_up)
                yield port
            finally:
                process.terminate()


@pytest.mark.slow
def test_postgres_keeps_artifacts_in_the_project_and_its_password_hidden(clone, postgres):
    uri = f"postgresql://127.0.0.1:{postgres}/postgres?user=ann&password=hunter"
    clone.env["MLFLOW_TRACKING_URI"] = uri + "3"
    error = clone.refuses("log")
    assert "authentication failed" in error and "hunter" not in error

    clone.env["MLFLOW_TRACKING_URI"] = uri + "2"
    clone.digitlab("log", cwd=clone.root / "models")
    assert list((clone.root / "mlruns").rglob("result.json"))
    assert not (clone.root / "models/mlruns").exists()


URIS_WITH_A_PASSWORD = [
    "postgresql://ann:hunter2@127.0.0.1:{}/runs",
    "postgresql://ann:my hunter2@127.0.0.1:{}/runs",
    "mssql+pyodbc:///?odbc_connect=SERVER%3D127.0.0.1,{}%3BPWD%3Dhunter2",
    "postgre://ann:my hunter2@127.0.0.1:{}/runs",
    "ann:hunter2@127.0.0.1:{}",
    "http://ann:my hunter/2@127.0.0.1:{}",
    "http://127.0.0.1:{}/?password=my+hunter%402",
]


@pytest.mark.parametrize("uri", URIS_WITH_A_PASSWORD)
def test_a_password_stays_hidden(history, monkeypatch, uri):
    port = free_port()
    for name, value in (NO_WAITING | {"MLFLOW_TRACKING_URI": uri.format(port)}).items():
        monkeypatch.setitem(history.env, name, value)
    error = history.refuses("runs")
    assert "hunter" not in error and str(port) in error
