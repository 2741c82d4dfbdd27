package journal

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/leveret-mq/leveret/internal/store/vfs"
)

// The journal is a row of numbered files, journal/<number>-<salt>.log, both in
// 16 hex digits. A file is a row of batches, each starting on a 4 KiB block:
//
//	| header | payload | zeros | header | payload | zeros | … | seal | stale bytes
//
// The header, little-endian:
//
//	 0  4  CRC-32C of the rest of the header
//	 4  4  CRC-32C of the payload
//	 8  4  length of the payload
//	12  1  flags
//	13  3  bytes at the start of the payload that continue an earlier record
//	16  8  number of the file
//	24  8  salt of the file
//	32  8  position of the batch
//	40  8  offset up to which the file was synced when the batch was written
//
// The payloads, joined, are a row of records: a length of 4 bytes, which is
// never split, and then that many bytes, which may span batches and files. Each
// batch says where its first record begins, so that reading can go on after damage.
//
// Bytes left from a recycled file's former life lack its number. The salt is
// random, so no message body among them can pose as a header either. The synced
// offset tells damage from a torn write: see (*recovery).cutTail.
//
// A batch without a payload takes up no positions. There are two: the seal, and
// the one that Idle and Close write to vouch for the last group.
const (
	blockSize    = vfs.BlockSize
	headerSize   = 48
	lengthSize   = 4
	maxBatchSize = 1 << 20
)

const (
	// flagSeal ends a file, and promises that the next one exists.
	flagSeal uint32 = 1 << iota
	// flagRestart marks the first batch after Open. A record left unfinished
	// before it was cut by a crash.
	flagRestart
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(p []byte) uint32 { return crc32.Checksum(p, castagnoli) }

// wholeBlocks rounds size up to a multiple of blockSize.
func wholeBlocks(size int64) int64 { return (size + blockSize - 1) &^ (blockSize - 1) }

type header struct {
	payloadSum uint32
	length     uint32
	flags      uint32
	carried    uint32
	file       fileID
	position   Position
	synced     int64
}

// size returns the bytes that the batch takes up in its file.
func (h header) size() int64 { return wholeBlocks(headerSize + int64(h.length)) }

// next returns the position of the batch after this one.
func (h header) next() Position {
	if h.length == 0 {
		return h.position
	}
	return h.position + Position(h.size())
}

func (h header) encode(b []byte) {
	binary.LittleEndian.PutUint32(b[4:], h.payloadSum)
	binary.LittleEndian.PutUint32(b[8:], h.length)
	binary.LittleEndian.PutUint32(b[12:], h.flags|h.carried<<8)
	binary.LittleEndian.PutUint64(b[16:], h.file.number)
	binary.LittleEndian.PutUint64(b[24:], h.file.salt)
	binary.LittleEndian.PutUint64(b[32:], uint64(h.position))
	binary.LittleEndian.PutUint64(b[40:], uint64(h.synced))
	binary.LittleEndian.PutUint32(b, checksum(b[4:headerSize]))
}

// decodeHeader reports whether block starts with an intact header of file.
func decodeHeader(block []byte, file fileID) (header, bool) {
	h := header{
		payloadSum: binary.LittleEndian.Uint32(block[4:]),
		length:     binary.LittleEndian.Uint32(block[8:]),
		flags:      uint32(block[12]),
		carried:    binary.LittleEndian.Uint32(block[12:]) >> 8,
		file:       fileID{binary.LittleEndian.Uint64(block[16:]), binary.LittleEndian.Uint64(block[24:])},
		position:   Position(binary.LittleEndian.Uint64(block[32:])),
		synced:     int64(binary.LittleEndian.Uint64(block[40:])),
	}
	return h, h.file == file && binary.LittleEndian.Uint32(block) == checksum(block[4:headerSize])
}
