# Needs only Python 3.11 or later; everything else goes into .venv and .tox. That includes torch: see the README.
PYTHON ?= python3
TOX = .venv/bin/tox

.PHONY: report test clean

report: $(TOX)
	$(TOX) run -e gate

test: $(TOX)
	$(TOX) run-parallel --parallel all --parallel-no-spinner

$(TOX):
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet 'tox>=4.22'

clean:
	rm -rf .venv .tox build dist reports/latest
