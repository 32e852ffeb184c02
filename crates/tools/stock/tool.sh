#!/bin/sh
self=$(readlink -f "$0")
exec "${self%/*}/kafka-run-class.sh" '{class}' "$@"
