// A function's data, as `data.rs` writes it, and what follows from that.
//
// A line is a list of tokens. A token is a string, or a list that starts with a letter and its text:
//
//   d text value type    a definition          o text origin offset?   an operation or a mnemonic
//   u text value         a use                 r text written read     a machine operand
//   c text               a constant            f, g                    an offset, the no-GC mark
//   l text block?        a label               x, s                    a comment, a safepoint
//   t text block?        a jump's target
//
// A value keeps its number through the passes; those that the IR does not name are negative. An origin
// numbers what the front end wrote. A lane is a name and its bars, and a bar is the index of its first
// instruction, that after its last, and what it holds.

const [contents, ...functionData] = document.querySelectorAll('script[type="application/json"]');
const index = JSON.parse(contents.textContent);

const POINTERS = ['ref', 'byref', 'tagged'];
const textOf = token => (typeof token === 'string' ? token : token[1]);
const kindOf = token => (typeof token === 'string' ? '' : token[0]);
const hex = number => number.toString(16);

function makeRow(tokens) {
  const operation = tokens.find(token => kindOf(token) === 'o');
  return { tokens, text: tokens.map(textOf).join(''), origin: operation?.[2], offset: operation?.[3] };
}

/** The first index below `length` for which `isBefore` is false. */
function partition(length, isBefore) {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isBefore(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

class Model {
  /** The name, type and origin of each value, and the last pass that has it. */
  values = new Map();
  /** For each machine instruction, its row, and the first row that is about reaching it. */
  insts = [];
  rows = [];

  constructor(number) {
    const data = JSON.parse(functionData[number].textContent);
    this.shared = new Map(data.shared);
    this.readPasses(data.passes);
    for (const [value, constant, type] of data.unnamed) {
      this.values.set(value, { name: constant ?? 'temp', type, isConstant: constant !== null });
    }
    this.readAssembly(data);
    this.lanes = data.values.map(([name, bars]) => ({ name, bars }));
    const held = new Map(data.values);
    this.roots = data.roots.map(([name, bars]) => ({ name, bars: byValue(bars, held.get(name) ?? []) }));
  }

  readPasses(passes) {
    let rows = [];
    this.passes = passes.map(([name, lines], number) => {
      if (lines) {
        const before = new Set(rows.map(row => row.text));
        rows = lines.map(makeRow);
        for (const row of rows) row.style = number > 0 && !before.has(row.text) ? 'changed' : '';
      }
      for (const { tokens, origin } of rows) {
        for (const [, name, value, type] of tokens.filter(token => kindOf(token) === 'd')) {
          this.values.set(value, { name, type, origin, lastPass: number });
        }
      }
      return { name, rows, hasChanged: lines !== null };
    });
  }

  readAssembly({ assembly, findings, funclets }) {
    this.findings = findings.map(([sentence, notes]) => ({ sentence, notes }));
    const notes = findings.flatMap(([sentence, notes], finding) =>
      notes.map(([offset, note]) => ({ offset, note, sentence, finding })));
    const notesAt = Map.groupBy(notes, note => note.offset);
    const starts = new Set(funclets);
    let [first, label, isSafepoint] = [2, null, false];
    for (const row of assembly.map(makeRow)) {
      const has = kind => row.tokens.some(token => kindOf(token) === kind);
      const number = this.rows.push(row) - 1;
      if (has('s')) [row.style, row.title, isSafepoint] = ['safepoint', row.text.trim(), true];
      if (has('l')) label = row;
      if (row.offset !== undefined) {
        const [noGc, isFunclet, here] = [has('g'), starts.has(row.offset), notesAt.get(row.offset) ?? []];
        const { offset } = row;
        if (isFunclet) label.style = 'funclet';
        row.style = here.length ? 'faulty' : noGc ? 'no-gc' : '';
        row.inst = this.insts.length;
        this.insts.push({ row: number, first, offset, noGc, isSafepoint, isFunclet, isFaulty: here.length > 0 });
        for (const { note, sentence, finding } of here) {
          this.findings[finding].row ??= number;
          this.rows.push({ ...makeRow([`         ▲ ${finding + 1}: ${note}`]), style: 'note', title: sentence });
        }
        isSafepoint = false;
      }
      if (has('f')) first = this.rows.length;
    }
  }

  /** The value whose virtual register `value` has. */
  owner(value) {
    return this.shared.get(value) ?? value;
  }

  /** The class that colours a value. */
  colour(value) {
    const { type, isConstant } = this.values.get(value) ?? {};
    return POINTERS.includes(type) ? type : isConstant ? 'constant' : 'scalar';
  }

  name(value) {
    return this.values.get(value)?.name ?? '?';
  }

  /** What became of a value, in words. */
  describe(value) {
    const { type, isConstant, lastPass } = this.values.get(value) ?? {};
    const what = value >= 0 ? type : isConstant ? 'a constant' : 'made by lowering';
    const owner = this.owner(value);
    const holds = lane => lane.bars.some(bar => bar[2] === owner);
    const places = lanes => lanes.filter(holds).map(lane => lane.name).join(', ');
    const [held, roots, next] = [places(this.lanes), places(this.roots), this.passes[lastPass + 1]];
    if (next) return `${what} · removed or replaced by ${next.name}`;
    if (!held) return `${what} · has no place: it is folded into its user, or is never read`;
    const shares = owner === value ? '' : ` · has the register of ${this.name(owner)}`;
    return `${what}${shares} · in ${held}${roots && ` · a root in ${roots}`}`;
  }
}

/** Cuts the bars of a root where the value in its place changes, and adds that value, if it has one. */
function byValue(roots, held) {
  let next = 0;
  return roots.flatMap(([start, end, root]) => {
    const bars = [];
    const extend = (to, value) => {
      if (to > start) bars.push([start, to, value, root]);
      start = Math.max(start, to);
    };
    while (held[next]?.[1] <= start) next++;
    for (let at = next; held[at]?.[0] < end; at++) {
      extend(held[at][0]);
      extend(Math.min(end, held[at][1]), held[at][2]);
    }
    extend(end);
    return bars;
  });
}
