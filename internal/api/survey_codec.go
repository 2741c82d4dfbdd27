package api

import (
	"math"

	"github.com/leveret-mq/leveret/internal/store/codec"
	"github.com/leveret-mq/leveret/internal/topology"
)

// These are how a survey travels between nodes. JSON would spoil names that are not
// UTF-8, and gob takes memory for whatever length it is told.

func (q question) pack() (w codec.Writer) {
	for _, text := range []string{q.User, q.Method, q.URI, q.Reason} {
		w.Text(text)
	}
	if scope := q.Exchanges; scope != nil {
		w.Text(scope.VHost)
		w.Text(scope.Name)
		w.Bool(scope.Named)
	}
	return w
}

func unpackQuestion(packed []byte) (q question, ok bool) {
	r := codec.Reader{Rest: packed}
	if q = (question{User: r.Text(), Method: r.Text(), URI: r.Text(), Reason: r.Text()}); r.More() {
		q.Exchanges = &exchangeScope{r.Text(), r.Text(), r.Bool()}
	}
	return q, r.Err == nil
}

func (a *reply) pack() (w codec.Writer) {
	w.Int(int64(a.Status))
	return append(w, a.Body...)
}

func unpackReply(node string, packed []byte) (a reply, ok bool) {
	r := codec.Reader{Rest: packed}
	status := r.UpTo(999)
	return reply{node, int(status), r.Rest}, r.Err == nil
}

func (c *exchangeCount) numbers() ([4]*uint64, [4]*float64) {
	return [...]*uint64{&c.In, &c.Out, &c.Dropped, &c.Returned}, [...]*float64{&c.Rates.In, &c.Rates.Out, &c.Rates.Dropped, &c.Rates.Returned}
}

func packCounts(all map[exchangeName]exchangeCount) (w codec.Writer) {
	for name, c := range all {
		w.Text(name.VHost)
		w.Text(name.Name)
		counts, rates := c.numbers()
		for i := range counts {
			w.Uint(*counts[i])
			w.Word(math.Float64bits(*rates[i]))
		}
		w.Int(int64(len(c.Unroutable)))
		for _, k := range c.Unroutable {
			w.Text(k.Key)
			w.Uint(k.Count)
			w.Word(uint64(k.At))
			w.Word(uint64(k.DroppedAt))
		}
	}
	return w
}

func unpackCounts(packed []byte) (all map[exchangeName]exchangeCount, ok bool) {
	r, all := codec.Reader{Rest: packed}, map[exchangeName]exchangeCount{}
	for r.More() {
		name, c := exchangeName{r.Text(), r.Text()}, exchangeCount{}
		counts, rates := c.numbers()
		for i := range counts {
			*counts[i], *rates[i] = r.Uint(), math.Float64frombits(r.Word())
		}
		for n := r.Count(); n > 0 && r.Err == nil; n-- {
			c.Unroutable = append(c.Unroutable, topology.UnroutableKey{Key: r.Text(), Count: r.Uint(), At: int64(r.Word()), DroppedAt: int64(r.Word())})
		}
		all[name] = c
	}
	return all, r.Err == nil
}
