#!/bin/sh
# A plain command that uses the turn file and `wakeline turn`.
#
#     wakeline up -- examples/agents/shout.sh
set -eu
wakeline turn send "Clearing my throat…"
python3 -c 'import json, os; print(json.load(open(os.environ["WAKELINE_TURN_FILE"]))["text"].upper())'
