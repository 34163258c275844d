// A RI5CY core on memory without wait states. The clock and the reset are the only inputs, so that Verilator evaluates
// the core once per cycle. bench.cpp has the memory.
module bench (
    input logic clk,
    input logic rst_n
);
  import "DPI-C" function int unsigned bench_fetch(int unsigned address);
  import "DPI-C" function int unsigned bench_access(
    int unsigned address, bit write, int unsigned lanes, int unsigned data, bit misaligned, int unsigned pc);

  logic fetch, fetched, access, accessed, write;
  logic [3:0] lanes;
  logic [31:0] fetch_address, instruction, address, written, read;

  // Inputs that are not named here are 0.
  riscv_core #(.PULP_CLUSTER(0)) core (
      .clk_i(clk), .rst_ni(rst_n), .clock_en_i(1'b1), .fetch_enable_i(1'b1), .boot_addr_i(32'h8000_0000),
      .instr_req_o(fetch), .instr_gnt_i(fetch), .instr_addr_o(fetch_address),
      .instr_rvalid_i(fetched), .instr_rdata_i(instruction),
      .data_req_o(access), .data_gnt_i(access), .data_addr_o(address), .data_we_o(write), .data_be_o(lanes),
      .data_wdata_o(written), .data_rvalid_i(accessed), .data_rdata_i(read)
  );

  always_ff @(posedge clk) begin
    fetched <= rst_n && fetch;
    accessed <= rst_n && access;
    if (rst_n && fetch) instruction <= bench_fetch(fetch_address);
    if (rst_n && access) begin
      read <= bench_access(address, write, 32'(lanes), written, core.data_misaligned || lanes == 4'b0110, core.pc_id);
    end
  end
endmodule

// An ungated clock gives the same cycles, and is simulated faster.
module cv32e40p_clock_gate (
    input logic clk_i, en_i, test_en_i,
    output logic clk_o
);
  assign clk_o = clk_i;
endmodule
