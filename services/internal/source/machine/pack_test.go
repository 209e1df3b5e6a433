package machine

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
)

func TestPackedTextsComeBackWhole(t *testing.T) {
	texts := []string{"", "{}", strings.Repeat(rand.Text(), 10_000)}
	for i := range 2 * objectsPerDictionary {
		texts = append(texts, fmt.Sprintf(`{"metadata":{"name":"machine-%d","uid":%q}}`, i, rand.Text()))
	}
	for _, order := range [][]string{texts, texts[2:]} {
		var p packer
		packed := make([]packedJSON, len(order))
		for i, text := range order {
			packed[i] = p.pack([]byte(text))
		}
		for i, text := range order {
			if got, err := packed[i].unpack(); err != nil || !bytes.Equal(got, []byte(text)) {
				t.Fatalf("text %d came back as %.80q, %v", i, got, err)
			}
		}
	}
}

func TestLikeTextsTakeLittleRoom(t *testing.T) {
	var common string
	for range 50 {
		common += rand.Text()
	}
	var p packer
	p.pack([]byte("first" + common))
	if room := cap(p.pack([]byte("second" + common)).data); room > len(common)/10 {
		t.Errorf("%d bytes took %d", len(common), room)
	}
}
