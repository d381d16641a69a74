#include "codegen/llvm/statements.h"

#include <llvm/IR/InlineAsm.h>

#include "codegen/llvm/expressions.h"
#include "loop/uses.h"
#include "support/cache_line.h"
#include "support/error.h"

namespace sureshot::codegen {
namespace {

using llvm::Value;

enum Parameter : uint8_t { kBuffers, kSymbols, kFirstTask, kEndTask, kScratch, kStatus };

llvm::FunctionType* kernel_type(llvm::LLVMContext& context) {
  Builder b(context);
  llvm::Type* pointer = b.getPtrTy();
  return llvm::FunctionType::get(b.getVoidTy(),
                                 {pointer, pointer, b.getInt64Ty(), b.getInt64Ty(), pointer, pointer}, false);
}

llvm::Function* declare(llvm::Module& module, const std::string& name, const Target& target) {
  auto* function =
      llvm::Function::Create(kernel_type(module.getContext()), llvm::Function::ExternalLinkage, name, module);
  function->setVisibility(llvm::Function::HiddenVisibility);
  function->setAlignment(llvm::Align(kCacheLine));
  function->addFnAttr(llvm::Attribute::NoUnwind);
  function->addFnAttr("no-builtins");
  function->addFnAttr("tune-cpu", "generic");
  for (const char* width : {"prefer-vector-width", "min-legal-vector-width"}) {
    function->addFnAttr(width, std::to_string(8 * target.vector_bytes));
  }
  return function;
}

std::vector<Value*> locate_buffers(Builder& b, const loop::Function& function, llvm::Function& code) {
  std::vector<Value*> addresses;
  size_t given = 0;
  for (const loop::Buffer& buffer : function.buffers) {
    switch (buffer.place) {
      case loop::Buffer::Place::Argument:
      case loop::Buffer::Place::Workspace:
        addresses.push_back(
            b.CreateLoad(b.getPtrTy(), b.CreateConstGEP1_64(b.getPtrTy(), code.getArg(kBuffers), given++)));
        break;
      case loop::Buffer::Place::Counters:
        CHECK_EQ(buffer.elements, 1);
        addresses.push_back(code.getArg(kStatus));
        break;
      case loop::Buffer::Place::Scratch:
        addresses.push_back(b.CreateConstGEP1_64(b.getInt8Ty(), code.getArg(kScratch), buffer.offset));
        break;
      case loop::Buffer::Place::Registers:
        addresses.push_back(
            b.CreateAlloca(llvm::ArrayType::get(stored_type_of(b, buffer.type), buffer.elements)));
        break;
      default: bug("only a GPU has a buffer such as {}", buffer.name);
    }
  }
  return addresses;
}

/// How many stores to memory a block has, or nothing if it has a loop.
std::optional<int> straight_stores(const loop::Block& block, const loop::Function& function) {
  int count = 0;
  for (const loop::Statement& statement : block) {
    if (std::holds_alternative<loop::For>(statement)) return std::nullopt;
    if (const auto* store = std::get_if<loop::Store>(&statement))
      count += function.buffers[store->buffer].place == loop::Buffer::Place::Registers ? 0 : 1;
    for (const loop::Block* inner : loop::blocks_in(statement)) {
      const std::optional<int> more = straight_stores(*inner, function);
      if (!more) return std::nullopt;
      count += *more;
    }
  }
  return count;
}

class StatementEmitter {
 public:
  StatementEmitter(Builder& builder, ExpressionEmitter& expressions, const loop::Function& function)
      : b_(builder), expressions_(expressions), function_(function) {}

  void emit(const loop::Block& block) {
    for (const loop::Statement& statement : block) std::visit(*this, statement);
  }

  void emit_loop(int variable, Value* begin, Value* end, const loop::Block& body,
                 const std::optional<te::Expr>& condition = {}) {
    llvm::BasicBlock* before = b_.GetInsertBlock();
    llvm::BasicBlock* top = new_block(b_);
    llvm::BasicBlock* after = new_block(b_);
    Value* runs = b_.CreateICmpSLT(begin, end);
    runs == b_.getTrue() ? b_.CreateBr(top) : b_.CreateCondBr(runs, top, after);

    b_.SetInsertPoint(top);
    llvm::PHINode* index = b_.CreatePHI(b_.getInt64Ty(), 2);
    expressions_.bind(variable, gains_from_stepping(body) ? index : hidden(index));
    if (condition) {
      Value* goes_on = expressions_.emit(*condition);
      llvm::BasicBlock* turn = new_block(b_);
      b_.CreateCondBr(goes_on, turn, after);
      b_.SetInsertPoint(turn);
    }
    emit(body);
    Value* next = b_.CreateNSWAdd(index, b_.getInt64(1));
    index->addIncoming(begin, before);
    index->addIncoming(next, b_.GetInsertBlock());
    b_.CreateCondBr(b_.CreateICmpNE(next, end), top, after);
    b_.SetInsertPoint(after);
  }

  void operator()(const loop::For& loop) {
    Value* begin = expressions_.emit(loop.begin);
    emit_loop(loop.variable, begin, expressions_.emit(loop.end), loop.body, loop.condition);
  }

  void operator()(const loop::Vector& vector) {
    expressions_.enter_vector(vector);
    emit(vector.body);
    expressions_.leave_vector();
  }

  void operator()(const loop::If& branch) {
    Value* condition = expressions_.emit(branch.condition);
    const std::array blocks{new_block(b_), new_block(b_), new_block(b_)};
    b_.CreateCondBr(condition, blocks[0], blocks[1]);
    for (const int arm : {0, 1}) {
      b_.SetInsertPoint(blocks.at(arm));
      emit(arm == 0 ? branch.then : branch.otherwise);
      b_.CreateBr(blocks[2]);
    }
    b_.SetInsertPoint(blocks[2]);
  }

  void operator()(const loop::Let& let) {
    expressions_.bind(let.variable, expressions_.opaque(expressions_.emit(let.value)));
  }
  void operator()(const loop::Store& store) { expressions_.store(store); }

  void operator()(const loop::Prefetch& prefetch) {
    constexpr int kRead = 0;
    constexpr int kIntoL2 = 2;
    constexpr int kData = 1;
    b_.CreateIntrinsic(llvm::Intrinsic::prefetch, {b_.getPtrTy()},
                       {expressions_.address(prefetch.buffer, prefetch.index), b_.getInt32(kRead),
                        b_.getInt32(kIntoL2), b_.getInt32(kData)});
  }

  void operator()(const loop::Fence&) {
    b_.CreateCall(
        llvm::InlineAsm::get(llvm::FunctionType::get(b_.getVoidTy(), false), "", "~{memory}", true));
  }

  void operator()(const loop::Call& call) {
    switch (call.intrinsic) {
      case loop::Intrinsic::Run: return run(call);
      case loop::Intrinsic::Arrive: return arrive(call);
      default: bug("only a GPU has that intrinsic");
    }
  }

 private:
  /// LLVM turns the addresses in a loop into pointers that step. That takes it long, and pays only in a short
  /// innermost loop.
  bool gains_from_stepping(const loop::Block& body) const {
    constexpr int kManyStores = 16;
    return straight_stores(body, function_).value_or(kManyStores) < kManyStores;
  }

  /// The same number, of which LLVM knows nothing.
  Value* hidden(Value* index) {
    auto* type = llvm::FunctionType::get(index->getType(), {index->getType()}, false);
    llvm::CallInst* call = b_.CreateCall(llvm::InlineAsm::get(type, "", "=r,0", false), {index});
    call->setDoesNotAccessMemory();
    return call;
  }

  Value* address(const te::Expr& load) { return expressions_.address(load.id(), load.arg(0)); }

  /// The counter is the status word, whose lowest bit tells of a failure. So tasks count in twos, and the
  /// last leaves only that bit.
  void arrive(const loop::Call& call) {
    using Update = llvm::AtomicRMWInst;
    Value* counter = address(call.args[1]);
    Value* before =
        b_.CreateAtomicRMW(Update::Add, counter, b_.getInt32(2), {}, llvm::AtomicOrdering::AcquireRelease);
    Value* others = b_.CreateTrunc(expressions_.emit(call.args[2] - 1), b_.getInt32Ty());
    Value* is_last = b_.CreateICmpEQ(b_.CreateLShr(before, 1), others);
    b_.CreateStore(b_.CreateZExt(is_last, b_.getInt8Ty()), address(call.args[0]));

    llvm::BasicBlock* clear = new_block(b_);
    llvm::BasicBlock* after = new_block(b_);
    b_.CreateCondBr(is_last, clear, after);
    b_.SetInsertPoint(clear);
    b_.CreateAtomicRMW(Update::And, counter, b_.getInt32(1), {}, llvm::AtomicOrdering::Monotonic);
    b_.CreateBr(after);
    b_.SetInsertPoint(after);
  }

  void run(const loop::Call& call) {
    llvm::Function& caller = *b_.GetInsertBlock()->getParent();
    const std::span buffers = std::span(call.args).subspan(3);
    if (pointers_ == nullptr || pointers_->getAllocatedType()->getArrayNumElements() < buffers.size()) {
      pointers_ = Builder(&caller.getEntryBlock(), caller.getEntryBlock().begin())
                      .CreateAlloca(llvm::ArrayType::get(b_.getPtrTy(), buffers.size()));
    }
    for (size_t i = 0; i < buffers.size(); ++i)
      b_.CreateStore(address(buffers[i]), b_.CreateConstGEP1_64(b_.getPtrTy(), pointers_, i));

    llvm::FunctionCallee callee = caller.getParent()->getOrInsertFunction(
        symbol_of(call.args[0].as_integer().value()), kernel_type(b_.getContext()));
    llvm::cast<llvm::Function>(callee.getCallee())->setVisibility(llvm::Function::HiddenVisibility);
    b_.CreateCall(callee, {pointers_, caller.getArg(kSymbols), b_.getInt64(0),
                           expressions_.emit(call.args[1]), address(call.args[2]), caller.getArg(kStatus)});
  }

  Builder& b_;
  ExpressionEmitter& expressions_;
  const loop::Function& function_;
  llvm::AllocaInst* pointers_ = nullptr;  // for the functions that it runs
};

}  // namespace

std::string symbol_of(size_t function) { return fmt::format("kernel_{}", function); }

void emit_function(llvm::Module& module, const loop::Function& function, const std::string& name,
                   const Target& target) {
  llvm::Function& code = *declare(module, name, target);
  Builder builder(llvm::BasicBlock::Create(module.getContext(), "", &code));
  ExpressionEmitter expressions(builder, target, function, locate_buffers(builder, function, code),
                                code.getArg(kStatus));
  expressions.bind_symbols(code.getArg(kSymbols));
  expressions.bind(loop::Function::kFirstTask, code.getArg(kFirstTask));
  StatementEmitter(builder, expressions, function)
      .emit_loop(loop::Function::kTask, code.getArg(kFirstTask), code.getArg(kEndTask), function.body);
  builder.CreateRetVoid();
}

}  // namespace sureshot::codegen
