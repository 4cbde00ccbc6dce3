import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True)
def one_thread():
    """The matrices are small, and idle BLAS threads spin."""
    with threadpool_limits(1):
        yield
