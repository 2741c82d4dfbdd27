package cluster

import (
	"encoding/binary"
	"math"

	"github.com/leveret-mq/leveret/internal/store/codec"
)

// stamp ends each Raft entry, after the queues' record or the topology's command.
//
//	topology u64 | position u64 | boot u64 | number u64 | member u32 | refused u8
type stamp struct {
	// topology is the index that the topology must have reached for it to apply.
	topology uint64
	// position counts the entries of the service that proposed it.
	position uint64
	// The sender's, if a sender may send it again.
	member       uint32
	boot, number uint64
	// refused says that not all that was sent was taken.
	refused bool
}

const stampSize = 37

func (s *stamp) appendTo(body []byte) []byte {
	w := codec.Writer(body)
	for _, word := range [...]uint64{s.topology, s.position, s.boot, s.number} {
		w.Word(word)
	}
	w = binary.LittleEndian.AppendUint32(w, s.member)
	w.Bool(s.refused)
	return w
}

func unstamp(data []byte) (body []byte, s stamp, err error) {
	if len(data) < stampSize {
		return nil, s, codec.ErrMalformed
	}
	body = data[:len(data)-stampSize]
	r := codec.Reader{Rest: data[len(body):]}
	s = stamp{topology: r.Word(), position: r.Word(), boot: r.Word(), number: r.Word()}
	s.member, s.refused = binary.LittleEndian.Uint32(r.Take(4)), r.Bool()
	return body, s, nil
}

// senders is how far each member has got, so that what it sends again is taken once.
type senders map[uint32]sender

type sender struct {
	boot, number uint64
	// refused is the latest number that was not taken whole.
	refused uint64
}

func (all senders) has(s stamp) bool {
	last := all[s.member]
	return last.boot == s.boot && s.number <= last.number
}

func (all senders) note(s stamp) {
	if s.member == 0 {
		return
	}
	last := all[s.member]
	if last.boot != s.boot {
		last = sender{boot: s.boot}
	}
	if last.number = max(last.number, s.number); s.refused {
		last.refused = s.number
	}
	all[s.member] = last
}

func (all senders) write(w *codec.Writer) {
	w.Int(int64(len(all)))
	for member, s := range all {
		w.Uint(uint64(member))
		w.Word(s.boot)
		w.Uint(s.number)
		w.Uint(s.refused)
	}
}

func readSenders(r *codec.Reader) senders {
	all := senders{}
	for range r.Count() {
		member := uint32(r.UpTo(math.MaxUint32))
		all[member] = sender{r.Word(), r.Uint(), r.Uint()}
	}
	return all
}
