package main

import (
	"encoding/binary"
	"encoding/hex"
	"time"
)

// A stamp lets the consumer time a record and check its order. A stream's records all go to one partition.
type stamp struct {
	scheduled        time.Duration
	stream, sequence uint32
}

// Where the stamp sits in a value, in hex so that a JSON event stays JSON.
const stampAt = len(`{"stamp":"`)

var epoch = time.Now()

func clock() time.Duration { return time.Since(epoch) }

func (s stamp) write(value []byte) {
	var raw [16]byte
	binary.BigEndian.PutUint64(raw[:], uint64(s.scheduled))
	binary.BigEndian.PutUint32(raw[8:], s.stream)
	binary.BigEndian.PutUint32(raw[12:], s.sequence)
	hex.Encode(value[stampAt:], raw[:])
}

func readStamp(value []byte) stamp {
	var raw [16]byte
	_, err := hex.Decode(raw[:], value[stampAt:stampAt+32])
	check(err)
	return stamp{time.Duration(binary.BigEndian.Uint64(raw[:])), binary.BigEndian.Uint32(raw[8:]), binary.BigEndian.Uint32(raw[12:])}
}
