package curve

import "github.com/warphsm/warphsm/internal/field"

// A product in lanes takes hardly longer than a single one. So a lone multiplication by a Table's
// point gives each lane 32 bits of the scalar, and adds up the lanes at the end.
const (
	spreadWindow  = 4
	spreadEntries = 1 << (spreadWindow - 1)
	spreadRows    = 32 / spreadWindow
)

// newSpread returns, row after row, the odd multiples of 2^(32·lane + window·row)·p.
func (c *Curve) newSpread(p Point) []Affine[field.Lanes] {
	shifts := c.shifts(p, spreadWindow)
	bases := make([]Point, len(shifts))
	for i := range bases {
		bases[i] = shifts[i%field.LaneCount*spreadRows+i/field.LaneCount]
	}
	return c.lanes.newWorkspace().oddMultiples(bases, spreadEntries)
}

// sumSpread is sumCombs for a few items, each in all the lanes.
func sumSpread(single *workspace[field.Element], sums []jacobian) {
	w := single.curve.lanes.acquire()
	running, first, sum := &resize(&w.running, 1)[0], &resize(&w.points, 1)[0], &resize(&w.sums, 1)[0]
	for i := range sums {
		for j, t := range single.terms {
			table, digits := t.table.spread(), w.recodeSpread(&t.scalars[i])
			for row := range spreadRows + 1 {
				if row < spreadRows {
					w.read(&w.entries[row&1], table[row*spreadEntries:][:spreadEntries], digits[row])
				}
				if row > 0 {
					w.accumulate(running, first, &w.entries[(row-1)&1], j*spreadRows+row-1)
				}
			}
		}
		w.toJacobian(sum, running)
		w.addLanes(&sums[i], sum)
	}
	w.release()
}

func (w *workspace[E]) recodeSpread(k *field.Element) *digits {
	var signs [field.LaneCount][5]uint64
	w.curve.signsOf(&signs[0], k, 256)
	for lane := 1; lane < len(signs); lane++ {
		signs[lane][0] = signs[0][lane/2] >> (lane % 2 * 32)
	}
	d := &resize(&w.digits, 1)[0]
	for row := range uint(spreadRows) {
		d[row] = digitAt(signs[:], row*spreadWindow, spreadWindow)
	}
	field.Wipe(&signs)
	return d
}

// addLanes sets out to the sum of p's lanes. Neighbours go first, so that only the last addition
// has sums that are large enough to be equal modulo n.
func (w *workspace[E]) addLanes(out *jacobian, p *Jacobian[E]) {
	for distance := 1; distance < field.LaneCount; distance *= 2 {
		for lane := 0; lane < field.LaneCount; lane += 2 * distance {
			field.CopyLane[E](&w.step, lane, p, lane+distance)
		}
		w.addJacobian(p, p, &w.step)
	}
	lane := w.coordinates[0][:3]
	w.Unpack(lane[0:1], &p.X)
	w.Unpack(lane[1:2], &p.Y)
	w.Unpack(lane[2:3], &p.Z)
	*out = jacobian{lane[0], lane[1], lane[2]}
}
