# train-pinn on every case with every seed, and one table of the held-out errors.
#
#   make -f sweep.mk -j 4 CASES="a.nc b.nc" SEEDS="0 1 2" GPUS="0 1 2 3"
#
# Each job waits for a GPU of its own. Without GPUS, each takes THREADS cores of the CPU.
# A run that fails its verdict (status 3) does not stop the sweep: the table's verdict column shows it.
# After an interruption, the same command goes on from the checkpoints.

CASES   = data-samples/flow.nc
SEEDS   = 0 1
TRAIN   =
GPUS    =
THREADS = 1
OUT     = sweep
TOOL    = bubbletool

# A run is named after its case's path, so that a/flow.nc and b/flow.nc stay apart, and after the options.
options := $(if $(strip $(TRAIN)),-options$(firstword $(shell echo '$(TRAIN)' | cksum)))
run_of   = $(OUT)/$(subst /,_,$(subst ../,up_,$1))-seed$2$(options)
RUNS     = $(foreach case,$(CASES),$(foreach seed,$(SEEDS),$(call run_of,$(case),$(seed))))

# flock exits with 99 if the GPU is taken, and otherwise with the command's status. Its files are on the
# machine's own disk, since a shared mount may have no locks.
locks := $(or $(TMPDIR),/tmp)/.sweep-$(firstword $(shell echo '$(abspath $(OUT))' | cksum))-gpu
ifeq ($(strip $(GPUS)),)
place = $1 --device cpu --threads $(THREADS)
else
place = while :; do for gpu in $(GPUS); do \
	    flock --nonblock --conflict-exit-code 99 $(locks)$$gpu $1 --device gpu:$$gpu; \
	    status=$$?; [ $$status = 99 ] || exit $$status; \
	done; sleep 2; done
endif

.PHONY: table
table: $(RUNS:=/metrics.json)
	$(TOOL) score $(RUNS) -o $(OUT)/table.csv

define job
$(call run_of,$1,$2)/metrics.json: $1
	@mkdir -p $(OUT)
	@echo "$$(@D): the log is $$(@D).log"
	@($$(call place,$(TOOL) train-pinn $1 -o $$(@D) --seed $2 $$(TRAIN))) >> $$(@D).log 2>&1 || [ $$$$? = 3 ]
endef
$(foreach case,$(CASES),$(foreach seed,$(SEEDS),$(eval $(call job,$(case),$(seed)))))
