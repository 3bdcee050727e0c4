# make demo       every pipeline on the samples, into out/
# make test       the tests          make lint       ruff, mypy and the order of imports
# make bench      every benchmark    make reproduce  the papers' results
# make sweep      train-pinn over CASES and SEEDS; safe under -j
#
# On your own data:
#   make flow FLOW=result.csv OUT=mine COARSEN="--nodes 2000"
#   make foam FRAMES=photos OUT=mine EXTRACT="--pixel-size 0.0125 --interval 30s"
#   make film FILM=frames OUT=mine SCALE="--pixel-size 0.02 --interval 1ms" INFER="--fluids water-air --gravity 9.81 --axisymmetric"

FLOW       = data-samples/flow.nc
FRAMES     = data-samples/raft/frames
FILM       = data-samples/film
OUT        = out
READ       =
COARSEN    =
TRAIN      =
EXTRACT    = $(if $(filter data-samples/%,$(FRAMES)),--pixel-size 0.025 --interval 30s)
LEARN      =
SEEN_UNTIL = 6min
SCALE      = $(if $(filter data-samples/%,$(FILM)),--pixel-size 0.08 --interval 3ms)
INFER      = $(if $(filter data-samples/%,$(FILM)),--fluids glycerol-air --liquid-viscosity 0.15 --gravity 9.81 --axisymmetric)
# OVERWRITE=yes replaces outputs that were edited, or that an earlier release wrote without a record.
OVERWRITE  =
# What `make reproduce` gives each of the paper's networks. Empty, it is the paper's own, which needs a GPU.
BUDGET     = --batch-size 4096 --adam-steps 10000 --lbfgs-steps 30
BENCHMARKS = start_up commands pinn_accuracy pinn_physics pinn_step pinn_scaling infer readers extract \
    extract_rules films tracking rules measure simulate_flow simulate_raft

PYTHON = python3
VENV   = .venv
EXTRAS =
BIN    = $(VENV)/bin
TOOL   = $(BIN)/bubbletool
# The environment, with the extras in $1 and those asked for.
needs  = $(addprefix $(VENV)/.has-,base $1 $(EXTRAS))

.PHONY: demo flow foam film test lint check-install bench reproduce sweep install samples segmenter stub lock FORCE
.PRECIOUS: $(VENV)/.has-%

demo: flow foam film
	@echo "The results and figures are in $(OUT)/flow, $(OUT)/foam and $(OUT)/film."

install: $(call needs)

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv

$(VENV)/.has-%: pyproject.toml requirements.lock | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint requirements.lock \
	    --editable ".$(if $(filter base,$*),,[$*])"
	@touch $@

HASH := \#
quote = '$(subst ','\'',$1)'
# A path for the shell, whatever it holds. Anything else, such as a pattern or a list, is left to the shell.
path  = $(if $(shell test -e $(call quote,$1) && echo yes),$(call quote,$1),$1)

# The options that name the target as a command's output.
to = -o '$@'$(replacing)
replacing = $(if $(OVERWRITE), --overwrite)

# A result that fails its verdict is still written. Without its options' file $1, the next make does it again.
or_redo = || { status=$$?; rm -f '$1'; exit $$status; }

# A file that holds the text $2 and changes only with it, so that new options redo their step.
define remember
$1: $$(if $$(subst [$$(strip $2)],,[$$(shell cat '$1' 2>/dev/null)]),FORCE) | $$(call needs)
	@mkdir -p '$$(@D)' && printf '%s\n' $$(call quote,$$(strip $2)) > '$$@'
endef

# FORCE if the target $1 is older than anything in the input $2, or than a file that the options $3 name.
# These are no prerequisites, because make would split a name at a space and take run(1) for an archive.
newer = $(shell { set -- $(call path,$2); [ -z "$$*" ] || find -L "$$@" -newer '$1' || echo missing; \
    set -- $3; for word; do [ ! -f "$${word$(HASH)--*=}" ] || find -L "$${word$(HASH)--*=}" -newer '$1'; done; \
    } 2>/dev/null | sed 's/.*/FORCE/;q')

# --- Flow ---

F = $(OUT)/flow
flow: $F/score.json $F/comparison.png

$(eval $(call remember,$F/.coarsen,$$(FLOW) $$(READ) $$(COARSEN)))
$(eval $(call remember,$F/.train,train-pinn $$(TRAIN)))

$F/coarse.nc: $F/.coarsen $(call newer,$F/coarse.nc,$(FLOW))
	$(TOOL) coarsen $(call path,$(FLOW)) $(to) $(READ) $(COARSEN)

$F/run/metrics.json: $F/coarse.nc $F/.train
	$(TOOL) train-pinn '$<' -o '$(@D)'$(replacing) $(TRAIN) $(call or_redo,$F/.train)

$F/prediction.nc: $F/run/metrics.json
	$(TOOL) predict '$(<D)' --like $(call path,$(FLOW)) $(READ) $(to)

$F/score.json: $F/prediction.nc
	$(TOOL) score '$<' $(call path,$(FLOW)) $(READ) --trained-on '$F/coarse.nc' $(to)

$F/comparison.png: $F/prediction.nc
	$(TOOL) plot '$<' --reference $(call path,$(FLOW)) $(READ) $(to)

# --- Foam ---

B = $(OUT)/foam
foam: $B/score.json $B/forecast.png

$(eval $(call remember,$B/.extract,$$(FRAMES) $$(EXTRACT)))
$(eval $(call remember,$B/.learn,learn-rules $$(LEARN)))
$(eval $(call remember,$B/.forecast,$$(SEEN_UNTIL)))

$B/bubbles.csv: $B/.extract $(call newer,$B/bubbles.csv,$(FRAMES),$(EXTRACT))
	$(TOOL) extract $(call path,$(FRAMES)) $(to) $(EXTRACT) $(call or_redo,$B/.extract)

$B/rule.json: $B/bubbles.csv $B/.learn $(call newer,$B/rule.json,,$(LEARN))
	$(TOOL) learn-rules '$<' $(to) $(LEARN)

$B/forecast.csv: $B/rule.json $B/.forecast
	$(TOOL) predict '$<' --from '$B/bubbles.csv' --seen-until $(SEEN_UNTIL) $(to)

$B/score.json: $B/forecast.csv
	@echo "This forecast is of the foam that the rule was learnt on. The test on unseen data is in learn-rules' report."
	$(TOOL) score '$<' '$B/bubbles.csv' $(to)

$B/forecast.png: $B/forecast.csv
	$(TOOL) plot '$<' --reference '$B/bubbles.csv' $(to)

# --- Film ---

M = $(OUT)/film
film: $M/flow.png

$(eval $(call remember,$M/.extract,$$(FILM) $$(SCALE)))
$(eval $(call remember,$M/.infer,infer $$(INFER)))

$M/bubbles.csv: $M/.extract $(call newer,$M/bubbles.csv,$(FILM),$(SCALE))
	$(TOOL) extract $(call path,$(FILM)) $(to) --fields '$M/phi.nc' $(SCALE) $(call or_redo,$M/.extract)

$M/flow.nc: $M/bubbles.csv $M/.infer
	$(TOOL) infer '$M/phi.nc' $(to) $(INFER) $(call or_redo,$M/.infer)

$M/flow.png: $M/flow.nc
	$(TOOL) plot '$<' $(to)

# --- Checks ---

test: $(call needs,dev)
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: $(call needs,dev)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# A wheel with the oldest libraries that pyproject.toml allows, and then an install from the last commit's git
# URL, each outside the checkout.
check-install: $(BIN)/uv
	set -e; place=$$(mktemp -d); trap 'rm -rf "$$place"' EXIT; \
	$(BIN)/uv build --quiet --wheel --out-dir "$$place"; \
	$(BIN)/uv venv --quiet --python $(BIN)/python "$$place/env"; \
	install="$(BIN)/uv pip install --quiet --python $$place/env/bin/python"; \
	tool="$$place/env/bin/bubbletool"; \
	$$install --resolution lowest-direct --requirement pyproject.toml "$$place"/*.whl; \
	$(MAKE) demo needs= TOOL="$$tool" OUT="$$place/out" TRAIN="--adam-steps 200 --lbfgs-steps 10"; \
	$$install --no-deps --reinstall "bubbletool @ git+file://$(CURDIR)"; \
	cp -r data-samples "$$place"; cd "$$place"; \
	"$$tool" --help; \
	"$$tool" extract data-samples/raft/frames --frames 0:2 -o bubbles.csv; \
	"$$tool" plot data-samples/flow.nc --show phi --max-frames 3 -o flow.mp4

bench: $(call needs,bench)
	@for name in $(BENCHMARKS); do echo "== $$name"; $(BIN)/python -m benchmarks.$$name || exit; done

reproduce: $(call needs)
	$(BIN)/python -m benchmarks.reproduce $(OUT)/reproduce $(BUDGET)

sweep: $(call needs)
	$(MAKE) -f docs/jobs/sweep.mk TOOL=$(TOOL) OUT=$(OUT)/sweep

# --- Upkeep ---

samples: $(call needs)
	$(TOOL) simulate single-bubble -o data-samples/flow.nc --resolution 39 --duration 2000us --times 21 \
	    --interface-width 1 --reinitialisation 4
	$(TOOL) simulate raft -o data-samples/raft --bubbles 120 --frames 80 --pixel-size 0.025 --image-format jpg
	$(TOOL) simulate rising-bubble -o '$(OUT)/film.nc' --axisymmetric --fluids glycerol-air --liquid-viscosity 0.15 \
	    --gravity 9.81 --boundary right=open --boundary top=open --boundary bottom=open --length 0.008 \
	    --height 0.026 --radius 0.003 --centre-y 0.006 --duration 117ms --times 40 --resolution 182
	$(BIN)/python -m tools.film '$(OUT)/film.nc' data-samples/film 0.08
	$(BIN)/python -m tools.electrode data-samples/electrode.mp4
	$(BIN)/python -m tools.piv data-samples/piv

segmenter: $(call needs)
	$(BIN)/python -m bubbletool.foam.segment.pretrain

stub: $(call needs,dev)
	$(BIN)/python -m tools.stub bubbletool/__init__.pyi
	$(BIN)/ruff check --quiet --select I --fix bubbletool/__init__.pyi
	$(BIN)/ruff format --quiet bubbletool/__init__.pyi

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --all-extras --python-version 3.11 --no-annotate --no-header \
	    pyproject.toml -o requirements.lock
