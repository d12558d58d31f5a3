"""The pytest plugin's options. pytest loads this in every project, so it imports the rest only when asked."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("conformance", "conformance cases as test items")
    group.addoption(
        "--conformance", action="append", metavar="BACKEND", help="Collect this backend's cases as tests."
    )
    group.addoption("--conformance-out", metavar="DIR", help="Write the HTML and CSV reports here.")
    group.addoption("--conformance-baseline", action="append", metavar="FILE", help="Known discrepancies.")
    group.addoption("--conformance-cases", action="append", metavar="PATH", help="A further suite or folder.")
    group.addoption("--conformance-ops", action="append", metavar="FILE", help="A file of your own ops.")
    group.addoption("--conformance-seed", type=int, metavar="N", help="Draw fresh data.")
    group.addoption("--conformance-profile", metavar="NAME", help="The arithmetic to hold backends to.")
    group.addoption("--conformance-force", action="store_true", help="Replace others' files in that folder.")
    group.addoption("--conformance-strict", action="store_true", help="Fail on warnings of precision.")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("conformance"):
        from conformance.plugin.session import register

        register(config)
