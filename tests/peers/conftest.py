"""Seeds every test, and shows the values in the harness's failed assertions."""

import pytest
import torch

pytest.register_assert_rewrite("harness")


@pytest.fixture(autouse=True)
def seed() -> None:
    torch.manual_seed(0)
