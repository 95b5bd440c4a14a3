// The allocator's intervals: a lane for each place, and a column for each instruction.

const [CHART_LANE, AXIS, NAMES_WIDTH] = [18, 18, 104];

class Chart {
  cursor = { lane: -1, bar: 0 };
  zoom = 1;
  bars = [];

  constructor(app, parent) {
    this.app = app;
    this.scroller = element(parent, 'div', 'pane');
    Object.assign(this.scroller, { tabIndex: 0, ariaLabel: 'intervals', role: 'group' });
    this.sheet = element(this.scroller, 'div', 'plot', '', { height: AXIS + app.model.lanes.length * CHART_LANE });
    this.scroller.onscroll = () => this.draw();
    this.sheet.onclick = ({ target, clientX }) => {
      const x = clientX - this.sheet.getBoundingClientRect().left - NAMES_WIDTH;
      if (!target.closest('.bar, .names')) app.assembly.visit(app.model.insts[Math.floor(x / this.column)]?.row);
    };
  }

  /** The width of an instruction. At first the code fills the pane, if that leaves it legible. */
  get column() {
    const fitting = (this.scroller.offsetWidth - NAMES_WIDTH - 20) / this.app.model.insts.length;
    return Math.max(7, Math.min(64, fitting)) * this.zoom;
  }

  zoomBy(factor) {
    const zoom = Math.max(1 / 8, Math.min(8, this.zoom * factor));
    const left = this.scroller.scrollLeft * zoom / this.zoom;
    this.zoom = zoom;
    this.draw();
    this.scroller.scrollLeft = left;
  }

  draw() {
    const [{ model }, { column }] = [this.app, this];
    this.sheet.style.width = `${NAMES_WIDTH + model.insts.length * column}px`;
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.scroller;
    const within = (start, length, unit, count) =>
      [Math.max(0, Math.floor(start / unit) - 20), Math.min(count, Math.ceil((start + length) / unit) + 20)];
    const [from, to] = within(scrollLeft, clientWidth, column, model.insts.length);
    const [top, bottom] = within(scrollTop, clientHeight, CHART_LANE, model.lanes.length);
    const window = String([from, to, top, bottom, column]);
    if (window === this.drawn) return;
    [this.drawn, this.bars] = [window, []];

    this.sheet.replaceChildren();
    const [axis, names] = ['axis', 'names'].map(name => element(this.sheet, 'div', name));
    const span = (start, end) => ({ left: NAMES_WIDTH + start * column, width: (end - start) * column });
    const tick = Math.ceil(56 / column);
    for (let at = from; at < to; at++) {
      const { offset, noGc, isSafepoint, isFunclet, isFaulty } = model.insts[at];
      const marks = [noGc && 'no-gc', isSafepoint && 'safepoint', isFunclet && 'funclet', isFaulty && 'faulty'];
      if (marks.some(Boolean)) element(this.sheet, 'div', `column ${marks.filter(Boolean).join(' ')}`, '', span(at, at + 1));
      if (at % tick === 0) element(axis, 'span', '', hex(offset), { left: span(at, at).left });
    }
    this.marker = element(this.sheet, 'div', 'column marker');
    for (let lane = top; lane < bottom; lane++) {
      element(names, 'span', '', model.lanes[lane].name, { top: lane * CHART_LANE });
      model.lanes[lane].bars.forEach(([start, end, value], number) => {
        if (end <= from || start >= to) return;
        const box = { ...span(start, end), top: AXIS + lane * CHART_LANE };
        const bar = element(this.sheet, 'div', `bar ${model.colour(value)}`, '', box);
        element(bar, 'span', '', model.name(value));
        bar.title = `${model.name(value)} in ${model.lanes[lane].name}, ${hex(model.insts[start].offset)} to ${hex(model.insts[end - 1].offset)}`;
        bar.onclick = () => this.moveTo(lane, number);
        this.bars.push({ bar, value, lane, number });
      });
    }
    this.paint();
  }

  paint() {
    const { selection, assembly } = this.app;
    for (const { bar, value, lane, number } of this.bars) {
      bar.classList.toggle('selected', value === selection.owner);
      bar.classList.toggle('cursor', lane === this.cursor.lane && number === this.cursor.bar);
    }
    const inst = assembly.rows[assembly.cursor.row]?.inst;
    this.marker.hidden = inst === undefined;
    Object.assign(this.marker.style, { left: `${NAMES_WIDTH + inst * this.column}px`, width: `${this.column}px` });
  }

  /** The lane and the index of each bar of the selection, along the code. */
  hits() {
    const { lanes } = this.app.model;
    const own = ({ bars }, lane) => bars.flatMap((bar, number) => (bar[2] === this.app.selection.owner ? [[lane, number]] : []));
    const start = ([lane, number]) => lanes[lane].bars[number][0];
    return lanes.flatMap(own).sort((a, b) => start(a) - start(b));
  }

  reveal() {
    const hits = this.hits();
    if (hits.length && !hits.some(hit => this.distance(...hit).every(way => way === 0))) this.show(...hits[0]);
  }

  /** How far to scroll, across and down, for a bar to be in view. */
  distance(lane, number) {
    const [start, end] = this.app.model.lanes[lane].bars[number].map(inst => inst * this.column);
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.scroller;
    const [width, height, top] = [clientWidth - NAMES_WIDTH, clientHeight - AXIS, lane * CHART_LANE];
    return [
      end <= scrollLeft || start >= scrollLeft + width ? start - scrollLeft - width / 4 : 0,
      top < scrollTop || top + CHART_LANE > scrollTop + height ? top - scrollTop - height / 2 : 0,
    ];
  }

  show(lane, number) {
    this.scroller.scrollBy(...this.distance(lane, number));
    this.draw();
  }

  moveTo(lane, bar) {
    this.cursor = { lane, bar };
    this.show(lane, bar);
    this.app.select({ value: this.app.model.lanes[lane].bars[bar][2] }, this);
  }

  moveDown(steps) {
    const { lanes } = this.app.model;
    if (!lanes.length) return;
    const here = lanes[this.cursor.lane]?.bars[this.cursor.bar][0] ?? 0;
    const lane = Math.max(0, Math.min(lanes.length - 1, this.cursor.lane + steps));
    const { bars } = lanes[lane];
    this.moveTo(lane, partition(bars.length - 1, bar => bars[bar][1] <= here));
  }

  moveRight(steps) {
    if (this.cursor.lane < 0) return this.moveDown(1);
    const count = this.app.model.lanes[this.cursor.lane].bars.length;
    this.moveTo(this.cursor.lane, Math.max(0, Math.min(count - 1, this.cursor.bar + steps)));
  }

  moveToMention(direction) {
    const hits = this.hits();
    const here = hits.findIndex(([lane, bar]) => lane === this.cursor.lane && bar === this.cursor.bar);
    if (hits.length) this.moveTo(...hits.at((here + direction) % hits.length));
  }

  follow() {
    const { lanes, insts } = this.app.model;
    this.app.assembly.visit(insts[lanes[this.cursor.lane]?.bars[this.cursor.bar][0]]?.row);
  }
}
