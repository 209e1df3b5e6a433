package machine

import (
	"bytes"
	"sync"

	"github.com/klauspost/compress/s2"
)

// A dictionary serves this many objects, so that it stays like the Machines of the day.
const objectsPerDictionary = 1000

// packer compresses each Machine's JSON against an earlier Machine's, which is nearly the same text.
// That more than halves the cache: see BenchmarkCachedMachines.
type packer struct {
	mu         sync.Mutex
	dictionary *s2.Dict
	served     int
}

// packedJSON is unpacked only when an expression reads the Machine.
type packedJSON struct {
	dictionary *s2.Dict
	data       []byte
}

func (p *packer) pack(text []byte) packedJSON {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dictionary == nil || p.served == objectsPerDictionary {
		// The padding lets even the shortest text make a dictionary.
		p.dictionary, p.served = s2.MakeDict(append(make([]byte, s2.MinDictSize), text...), nil), 0
	}
	p.served++
	// The encoder's buffer has room for the worst case.
	return packedJSON{p.dictionary, bytes.Clone(p.dictionary.Encode(nil, text))}
}

func (p packedJSON) unpack() ([]byte, error) { return p.dictionary.Decode(nil, p.data) }
