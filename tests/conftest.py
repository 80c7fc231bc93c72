import gc
import os

# Test processes run side by side, so the libraries' own thread pools would only fight.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


def pytest_collection_finish():
    # Every full collection would otherwise walk all that the test files have imported.
    gc.freeze()
