package tokens

import (
	"bytes"
	"crypto/elliptic"
	"encoding/binary"
	"fmt"
	"math/big"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/emmansun/gmsm/sm2"
	"github.com/emmansun/gmsm/sm4"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/conformance/harness"
)

// needles finds any 8-byte piece of some secrets, in each form that the arithmetic gives them.
type needles struct {
	names map[uint64]string
	maybe []bool // by a piece's low bits
}

func newNeedles() *needles { return &needles{map[uint64]string{}, make([]bool, 1<<20)} }

func (n *needles) addWord(name string, word uint64) {
	n.names[word], n.maybe[word%(1<<20)] = name, true
}

func (n *needles) add(name string, secret []byte) {
	for piece := range slices.Chunk(secret, 8) {
		n.addWord(name, binary.LittleEndian.Uint64(piece))
		n.addWord(name, binary.BigEndian.Uint64(piece))
	}
}

// addScalar adds a number as it is and in Montgomery form, in limbs of 64 and of 52 bits.
func (n *needles) addScalar(name string, x, order *big.Int) {
	for _, shift := range []uint{0, 256, 260} {
		form := new(big.Int).Lsh(x, shift)
		n.add(name, form.Mod(form, order).FillBytes(make([]byte, 32)))
		for range 4 {
			n.addWord(name, form.Uint64()%(1<<52))
			form.Rsh(form, 52)
		}
	}
}

func (n *needles) addKey(key ck.Template) {
	number, _ := key.Ulong(ck.KeyTypeAttr)
	value, _ := key.Get(ck.Value)
	d := new(big.Int).SetBytes(value)
	switch kind := ck.KeyType(number); kind {
	case ck.KeyEC:
		n.addScalar(kind.String(), d, elliptic.P256().Params().N)
	case ck.KeySM2:
		order := sm2.P256().Params().N
		n.addScalar(kind.String(), d, order)
		n.addScalar("(1+d)^-1", d.ModInverse(d.Add(d, big.NewInt(1)), order), order)
	case ck.KeySM4:
		n.add(kind.String(), value)
		block, _ := sm4.NewCipher(value)
		schedule := reflect.ValueOf(block).Elem().FieldByName("enc")
		for i := 1; i < schedule.Len(); i++ {
			a, b := schedule.Index(i-1).Uint(), schedule.Index(i).Uint()
			for _, word := range []uint64{a<<32 | b, b<<32 | a} {
				n.add("SM4 round keys", binary.BigEndian.AppendUint64(nil, word))
			}
		}
	}
}

func (n *needles) search(data []byte, found map[string]int) {
	for i := 0; i+8 <= len(data); i++ {
		if word := binary.LittleEndian.Uint64(data[i:]); n.maybe[word%(1<<20)] && n.names[word] != "" {
			found[n.names[word]]++
		}
	}
}

// inProcess searches all the memory that a child process can write: heaps, stacks and locked pages.
func (n *needles) inProcess(h *harness.Home, pid int) map[string]int {
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	h.Check(err)
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	h.Check(err)
	defer memory.Close()
	found, piece, blank := map[string]int{}, make([]byte, 64<<10), make([]byte, 64<<10)
	for line := range strings.Lines(string(maps)) {
		var at, end uint64
		var access string
		h.Check(failure(fmt.Sscanf(line, "%x-%x %s", &at, &end, &access)))
		for ; at < end && access[1] == 'w'; at += uint64(len(piece)) {
			if size, _ := memory.ReadAt(piece[:min(uint64(len(piece)), end-at)], int64(at)); !bytes.Equal(piece[:size], blank[:size]) {
				n.search(piece[:size], found)
			}
		}
	}
	return found
}
