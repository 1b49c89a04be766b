"""Loads JAX's own Pallas tests, and has them believe that they run on a TPU. They need absl-py and hypothesis."""

import contextlib
import importlib.util
import sys
import types
import unittest
from unittest import mock

import hypothesis
from jax._src import test_util


def load_module(name, path):
    spec = importlib.util.spec_from_file_location(name, path)
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def load_tests(path):
    # JAX's wheel leaves this helper out. It only configures hypothesis.
    helper = "jax._src.hypothesis_test_util"
    if helper not in sys.modules and not importlib.util.find_spec(helper):
        sys.modules[helper] = types.SimpleNamespace(
            setup_hypothesis=lambda **_: None,
            hypothesis_is_thread_safe=bool,
            HypothesisShardedTestCase=test_util.JaxTestCase,
        )
    hypothesis.settings.register_profile("suite", deadline=None, max_examples=6, derandomize=True, database=None)
    hypothesis.settings.load_profile("suite")
    return list(_flattened(unittest.defaultTestLoader.loadTestsFromModule(load_module("suite", path))))


def _flattened(suite):
    for each in suite:
        yield from _flattened(each) if isinstance(each, unittest.TestSuite) else [each]


@contextlib.contextmanager
def on_a_tpu():
    with (
        mock.patch.object(test_util, "device_under_test", lambda: "tpu"),
        mock.patch.object(test_util, "is_cloud_tpu", lambda: True),
        mock.patch.object(test_util, "is_cloud_tpu_at_least", lambda *date: True, create=True),
        mock.patch.object(test_util, "is_libtpu_at_least", lambda *version: True, create=True),
    ):
        yield
