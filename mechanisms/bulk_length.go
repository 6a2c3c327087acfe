package mechanisms

// OutputLength returns the length of an item in an output column, given the length of the same item
// in the input column that it follows.
func (b *Bulk) OutputLength(column int, param []byte, input int) (int, error) {
	if err := checkParam(b.Param, param); err != nil {
		return 0, err
	}
	if field := &b.Out[column]; field.Size != nil {
		return max(0, field.Size(param, input)), nil
	}
	return b.Out[column].Width, nil
}
