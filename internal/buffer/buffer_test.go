package buffer

import (
	"bytes"
	"testing"
)

// A buffer goes back to the class of its length, so a class must have one size.
func TestClassesFitTheirRequestsAndWasteUnderAFifth(t *testing.T) {
	previous := 0
	for want := range classCount {
		class, size := classOf(previous + 1)
		if class != want || size <= previous || want > 0 && (size-previous-1)*5 >= size {
			t.Fatalf("%d bytes get %d in class %d, want class %d", previous+1, size, class, want)
		}
		if again, same := classOf(size); again != class || same != size {
			t.Fatalf("the %d bytes of class %d get %d in class %d", size, class, same, again)
		}
		previous = size
	}
	if class, size := classOf(previous + 1); class != classCount || size != previous+1 {
		t.Fatalf("past the largest class, %d bytes get %d in class %d", previous+1, size, class)
	}
}

func TestBufferCountsUntilItsLastRelease(t *testing.T) {
	p := NewPool(1000)
	b := p.Get(1001)
	b.Retain().Release()
	if p.Used() != int64(len(b.B)) || !p.Spent() {
		t.Fatalf("%d bytes are counted for a buffer of %d", p.Used(), len(b.B))
	}
	if b.Release(); p.Used() != 0 || !p.Ample() {
		t.Fatalf("%d bytes are counted after the release", p.Used())
	}
}

func TestReleasingTooOftenPanics(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Fatal("there was no panic")
		}
	}()
	new(Buffer).Release()
}

func TestArenaKeepsItsCopiesApartUntilReset(t *testing.T) {
	p := NewPool(1 << 20)
	var a Arena
	a.Adopt(p.Get(100))
	sizes := []int{0, 1, 100, firstArenaChunk, 7, 2 * largestArenaChunk, 3000, 3000}
	var copies [][]byte
	for i, size := range sizes {
		copies = append(copies, a.Copy(p, bytes.Repeat([]byte{byte(i)}, size)))
	}
	for i, kept := range copies {
		if !bytes.Equal(kept, bytes.Repeat([]byte{byte(i)}, sizes[i])) || cap(kept) != len(kept) {
			t.Fatalf("copy %d was overwritten, or an append to it would overwrite another", i)
		}
	}
	if a.Reset(); p.Used() != 0 {
		t.Fatalf("%d bytes are on loan after Reset", p.Used())
	}
}
