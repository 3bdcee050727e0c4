# One long film, shared among the jobs of make -j, and then linked:
#
#   make -f film.mk -j 8 FILM=film.mp4 PARTS=8 EXTRACT="--pixel-size 0.02 --interval 0.2ms"
#
# After an interruption, the same command goes on from the frames that are done.

FILM    = data-samples/raft/frames
PARTS   = 2
EXTRACT =
OUT     = bubbles.csv
TOOL    = bubbletool

# Each part leaves an empty mark, which make removes once the table is written.
marks := $(foreach part,$(shell seq $(PARTS)),$(OUT).done$(part))
.INTERMEDIATE: $(marks)
# A failed verdict leaves the outputs to be looked at. Dating the table back makes the next make fail too.
$(OUT): $(marks)
	$(TOOL) extract $(FILM) -o $@ $(EXTRACT) || { touch -c -t 197001020000 $@; exit 1; }

$(OUT).done%: $(FILM)
	$(TOOL) extract $(FILM) -o $(OUT) $(EXTRACT) --part $*/$(PARTS) --threads 1
	@touch $@
