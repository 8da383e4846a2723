"""Has `compare` count processor time, workers included. Other jobs on the machine disturb it far less."""

import os
import time

import pytest


def seconds():
    used = os.times()
    return time.process_time() + used.children_user + used.children_system


pytestmark = pytest.mark.benchmark(timer=seconds)
