package curve

import "github.com/warphsm/warphsm/internal/field"

// A product in lanes takes hardly longer than a single one. So a lone multiplication gives each lane
// 32 bits of the scalar, and adds up the lanes at the end.
const (
	spreadBits    = 256 / field.LaneCount
	spreadWindow  = 4
	spreadEntries = 1 << (spreadWindow - 1)
	spreadRows    = spreadBits / spreadWindow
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

// sumSpread is sum for a few items, each in all the lanes.
func sumSpread(single *workspace[field.Element], s Sum, sums []jacobian) {
	w := single.curve.lanes.acquire()
	parts := resize(&w.sums, 2)
	for i := range sums {
		found := parts[:0]
		if len(single.terms) > 0 {
			found = parts[:1]
			spreadTerms(w, found, single.terms, i)
		}
		if s.Points != nil {
			found = parts[:len(found)+1]
			shifted := resize(&single.multiples, field.LaneCount)
			single.shift(shifted, &s.Points[i], spreadBits)
			w.spreadProduct(&found[len(found)-1], &s.Scalars[i], shifted)
		}
		if len(found) == 2 {
			w.addJacobian(&parts[0], &parts[0], &parts[1])
		}
		w.addLanes(sums[i:i+1], &parts[0])
	}
	w.release()
}

// spreadTerms sets the lanes of sum[0] to the parts of item i's terms.
func spreadTerms(w *workspace[field.Lanes], sum []Jacobian[field.Lanes], terms []term, i int) {
	for j, t := range terms {
		table, signs, rows := t.table.spread(), w.recodeSpread(&t.scalars[i]), w.newRows(spreadRows, 1)
		for row := range rows {
			w.read(&rows[row][0], table[row*spreadEntries:][:spreadEntries], signs.digit(row, spreadWindow))
		}
		w.addRows(rows, j == 0)
	}
	w.finishSums(sum)
}

// spreadProduct multiplies each lane's point by its part of k. So few multiples are not worth an inversion.
func (w *workspace[E]) spreadProduct(product *Jacobian[E], k *field.Element, points []jacobian) {
	table, signs := resize(&w.multiples, spreadEntries), w.recodeSpread(k)
	pack(w, &table[0], points)
	w.double(&w.step, &table[0])
	for i := 1; i < len(table); i++ {
		w.addJacobian(&table[i], &table[i-1], &w.step)
	}
	for row := spreadRows - 1; row >= 0; row-- {
		d := signs.digit(row, spreadWindow)
		field.Lookup[E](&w.step, table, d.index)
		w.NegIf(&w.step.Y, d.negative)
		if row == spreadRows-1 {
			*product = w.step
			continue
		}
		for range spreadWindow {
			w.double(product, product)
		}
		w.addJacobian(product, product, &w.step)
	}
}

func (w *workspace[E]) recodeSpread(k *field.Element) *signs {
	w.curve.signsOf(&w.oneLane, k, 256)
	s := &resize(&w.signs, 1)[0]
	for lane := range field.LaneCount {
		s.setLane(lane, w.oneLane[lane*spreadBits/8:][:spreadBits/8])
	}
	return s
}

// addLanes sets out[0] to the sum of p's lanes. Neighbours go first, so that only the last addition
// has sums that are large enough to be equal modulo n.
func (w *workspace[E]) addLanes(out []jacobian, p *Jacobian[E]) {
	for distance := 1; distance < field.LaneCount; distance *= 2 {
		for lane := 0; lane < field.LaneCount; lane += 2 * distance {
			field.CopyLane[E](&w.step, lane, p, lane+distance)
		}
		w.addJacobian(p, p, &w.step)
	}
	unpack(w, out, p)
}
