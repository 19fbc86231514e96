# make               build everything that params.yaml names; V=1 shows all that DVC says
# make plan          say what make would run, and why
# make check         rebuild from nothing, and compare with dvc.lock
# make publish       upload the releases: [NAME=x] [DRY_RUN=1] [ALLOW_ID_CHANGES=1]
# make update-pins   move the Hub pins to the heads of their branches
# make prune         remove outputs, saved work and locked stages that nothing names any more
# make help          print this

RUN := sh stages/run
on = $(filter-out 0 no false,$(1))
# Only from the command line: some systems keep the host's name in $NAME.
given = $(if $(filter command line,$(origin $(1))),$($(1)))

.PHONY: all setup plan check publish update-pins prune help

all: setup
	@$(RUN) -m tokmill.commands.build $(if $(call on,$(V)),--verbose)

plan check update-pins prune: setup
	@$(RUN) -m tokmill $@

publish: setup
	@$(RUN) -m tokmill publish $(call given,NAME) $(if $(call on,$(DRY_RUN)),--dry-run) \
		$(if $(call on,$(ALLOW_ID_CHANGES)),--allow-id-changes)

help:
	@sed -n 's/^# \(make .*\)/\1/p' $(MAKEFILE_LIST)

setup:
	@$(RUN) -c 'import tokmill' 2>/dev/null || { echo "error: tokmill is not installed here;" \
		"activate an environment that has it, or link one: ln -sfn /path/to/venv .venv" >&2; exit 1; }

# In tokmill's own repository: builds .venv, and adds the targets test and bench.
-include dev.mk
