package api

import (
	"bytes"
	"io"

	"golang.org/x/sync/semaphore"
)

// smallBody is what any request or reply may hold in memory while it waits for
// its client.
const smallBody = 64 << 10

// bulk bounds the memory of requests that handle large bodies, in either direction.
// They take turns, and so that none waits for another's client, the body is in the
// spool for as long as it is on its way.
type bulk struct {
	*semaphore.Weighted
	// size counts bytes of body, of which decoding and encoding make a few copies.
	size int64
}

func newBulk(memoryLimit int64) bulk {
	return bulk{semaphore.NewWeighted(memoryLimit / 32), memoryLimit / 32}
}

// holdBulk waits until the request may handle that many bytes. One that wants more
// than there is goes alone.
func (r *request) holdBulk(bytes int64) error {
	r.releaseBulk()
	bytes = min(bytes, r.server.bulk.size)
	err := r.server.bulk.Acquire(r.Context(), bytes)
	if err == nil {
		r.held = bytes
	}
	return err
}

func (r *request) releaseBulk() {
	if r.held > 0 {
		r.server.bulk.Release(r.held)
		r.held = 0
	}
}

// receive reads the whole body.
func (r *request) receive() ([]byte, error) {
	piece, err := io.ReadAll(io.LimitReader(r.Body, smallBody))
	if err != nil || len(piece) < smallBody {
		return piece, err
	}
	file := r.broker.Spool().File()
	defer file.Remove()
	for file.Append(piece) == nil {
		n, err := r.Body.Read(piece[:smallBody])
		if piece = piece[:n]; err == io.EOF {
			break
		} else if err != nil {
			return nil, err
		}
	}
	// If the spool has refused, the rest is still to come.
	size := max(file.Size()+int64(len(piece)), r.ContentLength)
	if err := r.holdBulk(size); err != nil {
		return nil, err
	}
	body := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err = body.ReadFrom(io.MultiReader(file, bytes.NewReader(piece), r.Body))
	return body.Bytes(), err
}

// send begins to write a whole reply, and needs body no longer once it returns.
// The rest is left to finish, which must be called.
func (r *request) send(w io.Writer, body []byte) (finish func() error) {
	file := r.broker.Spool().File()
	if len(body) <= 4*smallBody || file.Append(body) != nil {
		_, _ = w.Write(body) // the client has gone
	}
	return func() (err error) {
		defer file.Remove()
		if r.releaseBulk(); file.Size() > 0 {
			_, err = io.Copy(w, file)
		}
		return err
	}
}
