package gpu

// keyBytes returns the room for the Keys of so many items. They go once each, with a span for each
// item, if that takes less than a copy for each item.
func (j *Job) keyBytes(items int) (size int, indexed bool) {
	if j.Keys == nil {
		return 0, false
	}
	width := len(j.Keys(0))
	if once := j.KeyCount*aligned(width) + items*spanSize; j.KeyIndex != nil && once < items*width {
		return once, true
	}
	return items * width, false
}

func (s *stage) putKeys(p *Part) deviceColumn {
	if p.Keys == nil {
		return deviceColumn{data: s.put(p.Key), width: uint32(len(p.Key))}
	}
	width := len(p.Keys(0))
	size, indexed := p.keyBytes(p.To - p.From)
	s.secret = s.used + aligned(size) // before the copy, which may panic
	switch {
	case p.KeyIndex == nil:
		return s.gather(p.Keys, width, p.From, p.To)
	case !indexed:
		return s.gather(func(i int) []byte { return p.Keys(int(checkedIndex(p.KeyIndex[i], p.KeyCount))) }, width, p.From, p.To)
	}
	keys := s.gather(p.Keys, aligned(width), 0, p.KeyCount)
	spans, at := s.takeSpans(p.To - p.From)
	count := p.KeyCount
	for i, k := range p.KeyIndex[p.From:][:len(spans)] {
		spans[i] = deviceSpan{checkedIndex(k, count) * keys.stride, uint32(width)}
	}
	return deviceColumn{data: keys.data, spans: at, width: uint32(width)}
}

// checkedIndex checks an index again, since it may lie in a caller's memory. Past the keys of one job
// lie those of another.
func checkedIndex(k uint32, keys int) uint32 {
	if int(k) >= keys {
		panic("a key index lies outside the keys")
	}
	return k
}
