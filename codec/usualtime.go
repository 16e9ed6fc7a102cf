package codec

import "encoding/binary"

// parseUsual reads the two forms that nearly all times have, several times faster than
// [timeReader.parseFree]: a whole count, and 2024-03-04T10:15:00Z. It leaves any other text to that.
func (r *timeReader) parseUsual(text []byte) (int64, bool) {
	if r.Format != "" {
		return 0, false
	}
	if len(text) >= len("2024-03-04T10:15:00") && text[4] == '-' {
		return r.parseISO(text)
	}
	count, ok := wholeNumber(text)
	if !ok || r.Unit == "" || r.own.Zone != "" {
		return 0, false
	}
	return r.unit.micros(count)
}

// wholeNumber reads up to 18 digits, and nothing else.
func wholeNumber(text []byte) (n int64, ok bool) {
	if len(text) == 0 || len(text) > 18 {
		return 0, false
	}
	for ; len(text) >= 8; text = text[8:] {
		// Each byte is a digit. Neighbours are joined three times.
		digits := binary.LittleEndian.Uint64(text) ^ 0x3030303030303030
		if (digits|(digits+0x0606060606060606))&0xf0f0f0f0f0f0f0f0 != 0 {
			return 0, false
		}
		digits = (10*digits + digits>>8) & 0x00ff00ff00ff00ff
		digits = (100*digits + digits>>16) & 0x0000ffff0000ffff
		n = n*1e8 + int64(uint32(10000*digits+digits>>32))
	}
	for _, c := range text {
		if !isDigit(c) {
			return 0, false
		}
		n = 10*n + int64(c-'0')
	}
	return n, true
}

// parseISO takes a T or a space after the date. Up to six decimals may follow the seconds, and then a Z.
func (r *timeReader) parseISO(text []byte) (int64, bool) {
	ok := text[7] == '-' && (text[10] == 'T' || text[10] == ' ') && text[13] == ':' && text[16] == ':'
	two := func(at int) int {
		ok = ok && isDigit(text[at]) && isDigit(text[at+1])
		return 10*int(text[at]-'0') + int(text[at+1]-'0')
	}
	t := calendarTime{year: 100*two(0) + two(2), month: two(5), day: two(8), hour: two(11), minute: two(14), second: two(17)}
	rest := text[19:]
	if len(rest) > 0 && rest[len(rest)-1] == 'Z' {
		t.hasOffset = true
		rest = rest[:len(rest)-1]
	}
	if len(rest) > 0 {
		fraction, isWhole := wholeNumber(rest[1:])
		if !isWhole || rest[0] != '.' || len(rest) > len(".123456") {
			return 0, false
		}
		t.micro = int(fraction * powersOfTen[len(".123456")-len(rest)])
	}
	if !ok {
		return 0, false
	}
	micros, err := t.micros(r.zone)
	return micros, err == nil
}
