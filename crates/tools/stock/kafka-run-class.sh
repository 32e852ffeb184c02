#!/bin/sh
# Every other script here runs through this one.
self=$(readlink -f "$0")
export KAMPA_HOME="${self%/*/*}"
export LOG_DIR="${LOG_DIR:-$KAMPA_HOME/logs}"
exec '{binary}' run-class "$@"
