import pytest

from tests.browser.harness import Server, chromium


@pytest.fixture(scope="session")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """Starts each kind of server when it is first asked for."""
    running = {}

    def server(kind):
        if kind not in running:
            running[kind] = Server(kind, tmp_path_factory.mktemp(kind))
        return running[kind]

    yield server
    for each in running.values():
        each.stop()


@pytest.fixture
def serve(tmp_path):
    """Runs a command of ours in the test's folder, and stops it after the test."""
    started = []

    def start(*command):
        started.append(Server("voila", tmp_path, *command))
        return started[-1]

    yield start
    for server in started:
        server.stop()
